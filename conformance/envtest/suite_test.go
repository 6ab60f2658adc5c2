package operator

import (
	"context"
	"flag"
	"io"
	"log"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	v1 "kelson.test/envtest/api/v1"
	v2 "kelson.test/envtest/api/v2"
)

const patience = time.Minute

// The environment that most tests share, with the operator running in it.
var (
	environment *envtest.Environment
	manager     ctrl.Manager
	admin       client.WithWatch
)

var fresh = flag.Bool("fresh", false, "start the environment and the operator anew for each test")

func TestMain(m *testing.M) {
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.WriteTo(io.Discard)))
	SetDefaultEventuallyTimeout(patience)
	must(v1.AddToScheme(scheme.Scheme))
	must(v2.AddToScheme(scheme.Scheme))

	if *fresh {
		os.Exit(m.Run())
	}
	stop := setUp()
	code := m.Run()
	stop()
	os.Exit(code)
}

func setUp() (stop func()) {
	environment = newEnvironment()
	environment.CRDInstallOptions = envtest.CRDInstallOptions{Paths: []string{"config/crd.yaml"}, MaxTime: patience}
	environment.WebhookInstallOptions.Paths = []string{"config/webhooks.yaml"}
	config, err := environment.Start()
	must(err)
	admin, err = client.NewWithWatch(config, client.Options{})
	must(err)

	stopOperator := startOperator(config)
	return func() {
		stopOperator()
		must(environment.Stop())
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func newEnvironment() *envtest.Environment {
	environment := &envtest.Environment{ControlPlaneStartTimeout: patience, ControlPlaneStopTimeout: patience}
	// The suite runs in a network namespace with no default route, where kube-apiserver cannot find an address.
	environment.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "192.0.2.1")
	return environment
}

func managerOptions() ctrl.Options {
	retry := 50 * time.Millisecond
	return ctrl.Options{
		Metrics:                       metrics.Options{BindAddress: "0"},
		LeaderElection:                true,
		LeaderElectionID:              "widgets",
		LeaderElectionNamespace:       "default",
		LeaderElectionReleaseOnCancel: true,
		RetryPeriod:                   &retry,
	}
}

// run starts a manager, and returns a function that stops it and waits.
func run(manager ctrl.Manager) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- manager.Start(ctx) }()
	return func() {
		cancel()
		must(<-done)
	}
}

func startOperator(config *rest.Config) (stop func()) {
	serving, options := environment.WebhookInstallOptions, managerOptions()
	options.WebhookServer = webhook.NewServer(webhook.Options{
		Host: serving.LocalServingHost, Port: serving.LocalServingPort, CertDir: serving.LocalServingCertDir,
	})
	options.Controller.SkipNameValidation = fresh
	var err error
	manager, err = ctrl.NewManager(config, options)
	must(err)
	must(Setup(manager))
	stop = run(manager)

	// The webhooks are live once a request that only they refuse is refused by them.
	g := NewGomega(func(message string, _ ...int) { log.Fatal(message) })
	g.Eventually(func() error {
		return admin.Create(context.Background(), widget("default", v1.WidgetSpec{Color: "plaid"}), client.DryRunAll)
	}, patience).Should(MatchError(ContainSubstring("plaid is not a color")))
	return stop
}

// begin gives a test its assertions and a namespace of its own.
func begin(t *testing.T) (*WithT, context.Context, string) {
	if *fresh {
		t.Cleanup(setUp())
	}
	g := NewWithT(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	g.Expect(admin.Create(t.Context(), namespace)).To(Succeed())
	return g, t.Context(), namespace.Name
}

func named(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: "one"}
}

func widget(namespace string, spec v1.WidgetSpec) *v1.Widget {
	return &v1.Widget{ObjectMeta: named(namespace), Spec: spec}
}

// reread returns a function for Eventually to poll, which refreshes the object.
func reread[T client.Object](ctx context.Context, object T) func() (T, error) {
	return func() (T, error) { return object, admin.Get(ctx, client.ObjectKeyFromObject(object), object) }
}

func merge(patch string) client.Patch {
	return client.RawPatch("application/merge-patch+json", []byte(patch))
}
