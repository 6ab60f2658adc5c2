// Package operator is a small operator, written as any would be, for its suite to exercise the API server with.
package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "kelson.test/envtest/api/v1"
)

const finalizer = "example.com/clean-up"

// Setup adds the Widget controller and its webhooks to a manager.
func Setup(manager ctrl.Manager) error {
	return errors.Join(
		ctrl.NewControllerManagedBy(manager).
			For(&v1.Widget{}).
			Owns(&corev1.ConfigMap{}).
			Complete(reconciler{manager.GetClient()}),
		ctrl.NewWebhookManagedBy(manager, &v1.Widget{}).
			WithDefaulter(webhooks{}).
			WithValidator(webhooks{}).
			Complete(),
	)
}

// reconciler keeps a ConfigMap with each Widget's color.
type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := &v1.Widget{}
	if err := r.Get(ctx, request.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	owned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
	if widget.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.provide(ctx, widget, owned)
	}
	return ctrl.Result{}, r.cleanUp(ctx, widget, owned)
}

func (r reconciler) provide(ctx context.Context, widget *v1.Widget, owned *corev1.ConfigMap) error {
	if controllerutil.AddFinalizer(widget, finalizer) {
		return r.Update(ctx, widget)
	}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, owned, func() error {
		owned.Data = map[string]string{"color": widget.Spec.Color}
		return ctrl.SetControllerReference(widget, owned, r.Scheme())
	})
	if err != nil {
		return err
	}
	widget.Status.ObservedGeneration = widget.Generation
	return r.Status().Update(ctx, widget)
}

func (r reconciler) cleanUp(ctx context.Context, widget *v1.Widget, owned *corev1.ConfigMap) error {
	if err := r.Delete(ctx, owned); client.IgnoreNotFound(err) != nil {
		return err
	}
	controllerutil.RemoveFinalizer(widget, finalizer)
	return client.IgnoreNotFound(r.Update(ctx, widget))
}

type webhooks struct{}

func (webhooks) Default(_ context.Context, widget *v1.Widget) error {
	if widget.Spec.Color == "" {
		widget.Spec.Color = "grey"
	}
	return nil
}

func (webhooks) ValidateCreate(_ context.Context, widget *v1.Widget) (admission.Warnings, error) {
	if widget.Spec.Color == "plaid" {
		return nil, errors.New("plaid is not a color")
	}
	return nil, nil
}

func (webhooks) ValidateUpdate(_ context.Context, old, widget *v1.Widget) (admission.Warnings, error) {
	if widget.Spec.Size < old.Spec.Size {
		return nil, errors.New("a widget cannot shrink")
	}
	return nil, nil
}

func (webhooks) ValidateDelete(context.Context, *v1.Widget) (admission.Warnings, error) {
	return nil, nil
}
