package operator

import (
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "kelson.test/envtest/api/v1"
	v2 "kelson.test/envtest/api/v2"
)

func TestTheReconcilerFollowsAWidgetFromCreationToDeletion(t *testing.T) {
	g, ctx, namespace := begin(t)
	red, owned := widget(namespace, v1.WidgetSpec{Color: "red"}), &corev1.ConfigMap{ObjectMeta: named(namespace)}
	g.Expect(admin.Create(ctx, red)).To(Succeed())
	g.Eventually(reread(ctx, red)).Should(HaveField("Status.ObservedGeneration", int64(1)))
	g.Expect(red.Finalizers).To(ConsistOf(finalizer))
	g.Expect(reread(ctx, owned)()).To(HaveField("Data", HaveKeyWithValue("color", "red")))
	g.Expect(metav1.IsControlledBy(owned, red)).To(BeTrue())

	g.Expect(admin.Patch(ctx, red, merge(`{"spec": {"color": "blue"}}`))).To(Succeed())
	g.Eventually(reread(ctx, red)).Should(HaveField("Status.ObservedGeneration", int64(2)))

	// Only the watch on owned objects can bring it back.
	first := owned.UID
	g.Expect(admin.Delete(ctx, owned)).To(Succeed())
	g.Eventually(reread(ctx, owned)).Should(HaveField("Data", HaveKeyWithValue("color", "blue")))
	g.Expect(owned.UID).NotTo(Equal(first))

	// No garbage collector runs, so the ConfigMap goes only if the finalizer holds the Widget long enough.
	g.Expect(admin.Delete(ctx, red)).To(Succeed())
	key := client.ObjectKeyFromObject(red)
	g.Eventually(func() error { return admin.Get(ctx, key, red) }).Should(Satisfy(apierrors.IsNotFound))
	g.Expect(admin.Get(ctx, key, owned)).To(Satisfy(apierrors.IsNotFound))
}

func TestTheSchemaAndWebhooksDefaultAndValidate(t *testing.T) {
	g, ctx, namespace := begin(t)
	g.Expect(admin.Create(ctx, widget(namespace, v1.WidgetSpec{Size: -1}))).To(Satisfy(apierrors.IsInvalid))
	g.Expect(admin.Create(ctx, widget(namespace, v1.WidgetSpec{Color: "plaid"}))).To(Satisfy(apierrors.IsForbidden))

	plain := widget(namespace, v1.WidgetSpec{})
	g.Expect(admin.Create(ctx, plain)).To(Succeed())
	g.Expect(plain.Spec).To(Equal(v1.WidgetSpec{Color: "grey", Size: 1}))
	g.Expect(admin.Patch(ctx, plain, merge(`{"spec": {"size": 3}}`))).To(Succeed())
	g.Expect(admin.Patch(ctx, plain, merge(`{"spec": {"size": 2}}`))).To(MatchError(ContainSubstring("cannot shrink")))
}

func TestVersionsConvertThroughTheWebhook(t *testing.T) {
	g, ctx, namespace := begin(t)
	newer := &v2.Widget{ObjectMeta: named(namespace), Spec: v2.WidgetSpec{Width: 4}}
	g.Expect(admin.Create(ctx, newer)).To(Succeed())
	// The defaulting webhook knows only v1, so the object was converted for it and back.
	g.Expect(newer.Spec).To(Equal(v2.WidgetSpec{Paint: "grey", Width: 4}))

	older := &v1.Widget{ObjectMeta: named(namespace)}
	g.Expect(reread(ctx, older)()).To(HaveField("Spec", v1.WidgetSpec{Color: "grey", Size: 4}))
	g.Expect(admin.Patch(ctx, older, merge(`{"spec": {"color": "green"}}`))).To(Succeed())
	g.Expect(reread(ctx, newer)()).To(HaveField("Spec.Paint", "green"))
}

func TestLeadershipPassesToTheNextManager(t *testing.T) {
	g, ctx, namespace := begin(t)
	options := managerOptions()
	options.LeaderElectionNamespace = namespace
	first, err := ctrl.NewManager(environment.Config, options)
	g.Expect(err).NotTo(HaveOccurred())
	second, err := ctrl.NewManager(environment.Config, options)
	g.Expect(err).NotTo(HaveOccurred())

	stopFirst := run(first)
	g.Eventually(first.Elected()).Should(BeClosed())
	defer run(second)()
	g.Consistently(second.Elected()).ShouldNot(BeClosed())
	stopFirst()
	g.Eventually(second.Elected()).Should(BeClosed())

	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "widgets"}}
	g.Expect(reread(ctx, lease)()).To(HaveField("Spec.LeaseTransitions", HaveValue(BeEquivalentTo(1))))
}
