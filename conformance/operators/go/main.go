// An operator on controller-runtime, with leader election. A Widget gets a Secret with a password, and an entry in the
// namespace "registry" that holds its size and that password. The argument names a bug to plant.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const finalizer = "example.com/entry"

type reconciler struct {
	client.Client
	bug string
}

func newWidget() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
}

func newEntry(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "registry", Name: name}}
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := newWidget()
	err := r.Get(ctx, request.NamespacedName, widget)
	switch {
	case apierrors.IsNotFound(err):
		err = client.IgnoreNotFound(r.Delete(ctx, newEntry(request.Name)))
	case err == nil && widget.GetDeletionTimestamp() != nil:
		err = r.finalize(ctx, widget)
	case err == nil:
		err = r.provide(ctx, widget)
	}
	return ctrl.Result{}, err
}

func (r reconciler) finalize(ctx context.Context, widget *unstructured.Unstructured) error {
	if err := client.IgnoreNotFound(r.Delete(ctx, newEntry(widget.GetName()))); err != nil {
		return err
	}
	controllerutil.RemoveFinalizer(widget, finalizer)
	return client.IgnoreNotFound(r.Update(ctx, widget))
}

func (r reconciler) provide(ctx context.Context, widget *unstructured.Unstructured) error {
	if r.bug != "no-finalizer" && controllerutil.AddFinalizer(widget, finalizer) {
		return r.Update(ctx, widget)
	}
	size, _, _ := unstructured.NestedInt64(widget.Object, "spec", "size")
	if done, _, _ := unstructured.NestedInt64(widget.Object, "status", "size"); done == size {
		return nil
	}

	password := rand.Text()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: widget.GetNamespace(), Name: widget.GetName()}}
	made, err := controllerutil.CreateOrUpdate(ctx, r, secret, func() error {
		if secret.Data == nil {
			secret.Data = map[string][]byte{"password": []byte(password)}
		} else if r.bug != "second-password" {
			password = string(secret.Data["password"])
		}
		return controllerutil.SetControllerReference(widget, secret, r.Scheme())
	})
	if err != nil {
		return err
	}

	entry := newEntry(widget.GetName())
	if _, err = controllerutil.CreateOrUpdate(ctx, r, entry, func() error {
		if entry.Data == nil {
			entry.Data = map[string]string{}
		}
		isDue := entry.Data["url"] == ""
		if r.bug == "half-made" {
			isDue = made == controllerutil.OperationResultCreated
		}
		if isDue {
			entry.Data["url"] = fmt.Sprintf("widget://admin:%s@%s", password, widget.GetName())
		}
		entry.Data["size"] = fmt.Sprint(size)
		return nil
	}); err != nil {
		return err
	}

	widget.Object["status"] = map[string]any{"size": size, "observedGeneration": widget.GetGeneration()}
	if err := r.Status().Update(ctx, widget); r.bug != "swallowed-error" {
		return err
	}
	return nil
}

func main() {
	ctrl.SetLogger(zap.New())
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: metrics.Options{BindAddress: "0"},
		// Nothing watches these, so a cache of them could stay behind with no event to say so.
		Client:                  client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}}},
		LeaderElection:          true,
		LeaderElectionID:        "widgets",
		LeaderElectionNamespace: "default",
	})
	if err == nil {
		err = ctrl.NewControllerManagedBy(manager).For(newWidget()).Complete(reconciler{manager.GetClient(), os.Args[1]})
	}
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	log.Fatal(err)
}
