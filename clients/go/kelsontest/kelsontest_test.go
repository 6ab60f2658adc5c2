package kelsontest_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"kelson.test/kelsontest"
)

func post(t *testing.T, config *rest.Config, path, body string) int {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Post(config.Host+path, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestEachTestMakesTheSameNamespace(t *testing.T) {
	for number := range 20 {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Parallel()
			code := post(t, kelsontest.Config(t), "/api/v1/namespaces", `{"metadata": {"name": "shop"}}`)
			if code != http.StatusCreated {
				t.Errorf("got %d", code)
			}
		})
	}
}

func TestTheLab(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.yaml")
	write := func(value string) {
		text := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: " + value + "}}"
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("one")
	cluster := kelsontest.Start(t, kelsontest.Apply(file), kelsontest.KubernetesVersion("1.35"))
	write("two")
	cluster.Apply(file)
	if seen := cluster.History("configmap", "default", "a").Revisions; len(seen) != 1 || seen[0].Type != "MODIFIED" {
		t.Errorf("the history is %v", seen)
	}

	before := cluster.Now()
	if passed := cluster.AdvanceClock(24*time.Hour + 500*time.Microsecond).Sub(before); passed < 24*time.Hour {
		t.Errorf("only %v passed", passed)
	}
	cluster.SettleFor(500*time.Microsecond, time.Minute)

	cluster.AddFault(kelsontest.Fault{Verbs: []string{"create"}, Resource: "secrets", Status: http.StatusConflict})
	create := func() int {
		return post(t, cluster.Config, "/api/v1/namespaces/default/secrets", `{"metadata": {"name": "a"}}`)
	}
	refused, fired := create(), cluster.Faults()[0].Fired
	cluster.ClearFaults()
	if taken := create(); refused != http.StatusConflict || fired != 1 || taken != http.StatusCreated {
		t.Errorf("got %d and then %d, and the rule fired %d times", refused, taken, fired)
	}
}

// TestInAnotherProcess goes wrong on purpose, for the test below.
func TestInAnotherProcess(t *testing.T) {
	if os.Getenv("ENDING") == "" {
		t.Skip("another test runs it")
	}
	cluster := kelsontest.Start(t)
	post(t, cluster.Config, "/api/v1/namespaces/nowhere/secrets", `{"metadata": {"name": "a"}}`)
	fmt.Println(cluster.Kubeconfig)
	if os.Getenv("ENDING") == "kill" {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	t.Fail()
}

func TestHowATestEnds(t *testing.T) {
	other := func(variables ...string) string {
		test := exec.Command(os.Args[0], "-test.run=InAnotherProcess")
		test.Env = append(os.Environ(), variables...)
		output, _ := test.Output()
		return string(output)
	}
	if output := other("ENDING=fail"); !strings.Contains(output, `"nowhere" not found`) {
		t.Errorf("a failure shows no report: %s", output)
	}
	if output := other("ENDING=fail", "KELSON=/missing"); !strings.Contains(output, "cargo install") {
		t.Errorf("nothing says how to get kelson: %s", output)
	}
	kubeconfig := strings.TrimSpace(other("ENDING=kill"))
	if !filepath.IsAbs(kubeconfig) {
		t.Fatalf("no cluster started: %s", kubeconfig)
	}
	// The server removes its files as it ends.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(kubeconfig); os.IsNotExist(err) {
			return
		}
	}
	t.Error("the server outlived its test")
}
