package operator

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func TestServerSideApplyTracksOwners(t *testing.T) {
	g, ctx, namespace := begin(t)
	apply := func(owner string, data map[string]string, options ...client.ApplyOption) error {
		wanted := applycorev1.ConfigMap("one", namespace).WithData(data)
		return admin.Apply(ctx, wanted, append(options, client.FieldOwner(owner))...)
	}
	g.Expect(apply("ann", map[string]string{"a": "1", "b": "1"})).To(Succeed())
	g.Expect(apply("bob", map[string]string{"b": "2"})).To(Satisfy(apierrors.IsConflict))
	g.Expect(apply("bob", map[string]string{"b": "2"}, client.ForceOwnership)).To(Succeed())
	g.Expect(apply("ann", map[string]string{"c": "1"})).To(Succeed())

	live := &corev1.ConfigMap{ObjectMeta: named(namespace)}
	g.Expect(reread(ctx, live)()).To(HaveField("Data", map[string]string{"b": "2", "c": "1"}))
	extracted, err := applycorev1.ExtractConfigMap(live, "bob")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(extracted.Data).To(Equal(map[string]string{"b": "2"}))
}

func TestMetadataOnlyWatchesAndInformers(t *testing.T) {
	g, ctx, namespace := begin(t)
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	events, err := admin.Watch(ctx, list, client.InNamespace(namespace))
	g.Expect(err).NotTo(HaveOccurred())
	defer events.Stop()

	secret := &corev1.Secret{ObjectMeta: named(namespace), StringData: map[string]string{"a": "b"}}
	g.Expect(admin.Create(ctx, secret)).To(Succeed())
	var event watch.Event
	g.Eventually(events.ResultChan()).Should(Receive(&event))
	g.Expect(event.Type).To(Equal(watch.Added))
	g.Expect(event.Object).To(BeAssignableToTypeOf(&metav1.PartialObjectMetadata{}))
	g.Expect(event.Object).To(HaveField("ObjectMeta.UID", secret.UID))

	cached := func() ([]metav1.PartialObjectMetadata, error) {
		fresh := &metav1.PartialObjectMetadataList{TypeMeta: list.TypeMeta}
		err := manager.GetCache().List(ctx, fresh, client.InNamespace(namespace))
		return fresh.Items, err
	}
	g.Eventually(cached).Should(HaveLen(1))
	g.Expect(admin.Delete(ctx, secret)).To(Succeed())
	g.Eventually(cached).Should(BeEmpty())
}

func TestAnAddedUserHasOnlyWhatRBACGrants(t *testing.T) {
	g, ctx, namespace := begin(t)
	user, err := environment.AddUser(envtest.User{Name: "ann", Groups: []string{"readers", "staff"}}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	ann, err := client.New(user.Config(), client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	list := func() error { return ann.List(ctx, &corev1.PodList{}, client.InNamespace(namespace)) }
	g.Expect(list()).To(Satisfy(apierrors.IsForbidden))

	g.Expect(admin.Create(ctx, &rbacv1.Role{
		ObjectMeta: named(namespace),
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}},
	})).To(Succeed())
	g.Expect(admin.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named(namespace),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "one"},
		Subjects:   []rbacv1.Subject{{Kind: "Group", Name: "readers"}},
	})).To(Succeed())
	g.Eventually(list).Should(Succeed())
	g.Expect(ann.List(ctx, &corev1.PodList{})).To(Satisfy(apierrors.IsForbidden))
}

func TestAPodNeedsNoServiceAccountAndKeepsTheStatusItIsGiven(t *testing.T) {
	g, ctx, namespace := begin(t)
	pod := &corev1.Pod{ObjectMeta: named(namespace)}
	pod.Spec.Containers = []corev1.Container{{Name: "app", Image: "app"}}
	g.Expect(admin.Create(ctx, pod)).To(Succeed())
	pod.Status.Phase = corev1.PodRunning
	g.Expect(admin.Status().Update(ctx, pod)).To(Succeed())
	g.Expect(reread(ctx, pod)()).To(HaveField("Status.Phase", corev1.PodRunning))
}
