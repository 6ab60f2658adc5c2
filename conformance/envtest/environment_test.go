package operator

import (
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheServerIsTheOneThatWasMeant(t *testing.T) {
	g, _, _ := begin(t)
	version, err := discovery.NewDiscoveryClientForConfigOrDie(environment.Config).ServerVersion()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(version.GitVersion).To(HavePrefix("v" + os.Getenv("WANTED_VERSION") + "."))
	g.Expect(strings.Contains(version.GitVersion, "kelson")).To(Equal(os.Getenv("TARGET") != "reference"))
}

func TestARestartedEnvironmentIsEmpty(t *testing.T) {
	g, own := NewWithT(t), newEnvironment()
	for range 2 {
		config, err := own.Start()
		g.Expect(err).NotTo(HaveOccurred())
		fresh, err := client.New(config, client.Options{})
		g.Expect(err).NotTo(HaveOccurred())
		created := fresh.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "once"}})
		g.Expect(own.Stop()).To(Succeed())
		g.Expect(created).To(Succeed())
	}
}

func TestVariablesTurnOnControllersAndNodes(t *testing.T) {
	if os.Getenv("TARGET") == "reference" {
		t.Skip("only kelson reads them")
	}
	t.Setenv("KELSON_CONTROLLERS", "all")
	t.Setenv("KELSON_SIMULATED_NODES", "1")
	g, own := NewWithT(t), newEnvironment()
	config, err := own.Start()
	g.Expect(err).NotTo(HaveOccurred())
	defer own.Stop()
	cluster, err := client.New(config, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())

	containers := []corev1.Container{{Name: "app", Image: "app"}}
	pod := &corev1.Pod{ObjectMeta: named("default"), Spec: corev1.PodSpec{Containers: containers}}
	g.Expect(cluster.Create(t.Context(), pod)).To(Succeed())
	g.Eventually(func() (corev1.PodPhase, error) {
		err := cluster.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase, err
	}).Should(Equal(corev1.PodRunning))
}

// BenchmarkEnvironment times what a suite waits for, envtest's own polling included.
func BenchmarkEnvironment(b *testing.B) {
	var starting, stopping time.Duration
	for b.Loop() {
		own, began := newEnvironment(), time.Now()
		_, err := own.Start()
		must(err)
		started := time.Now()
		must(own.Stop())
		starting, stopping = starting+started.Sub(began), stopping+time.Since(started)
	}
	b.ReportMetric(starting.Seconds()*1000/float64(b.N), "start-ms")
	b.ReportMetric(stopping.Seconds()*1000/float64(b.N), "stop-ms")
}
