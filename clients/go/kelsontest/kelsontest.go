// Package kelsontest gives each test a Kubernetes cluster of its own.
//
//	config := kelsontest.Config(t, kelsontest.Apply("config/crd/bases"))
//
// It needs the kelson program, which it finds by the variable KELSON or on the PATH.
package kelsontest

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// An Option shapes the cluster. Tests with the same options get forks of one cluster, which is set up once.
type Option func() ([]string, error)

// Apply loads the manifests in these files and folders first.
func Apply(paths ...string) Option {
	return func() (flags []string, err error) {
		for _, path := range paths {
			if path, err = filepath.Abs(path); err != nil {
				return nil, err
			}
			flags = append(flags, "--apply="+path)
		}
		return flags, nil
	}
}

// Flags are those of `kelson hold`, such as "--simulated-nodes=3".
func Flags(flags ...string) Option {
	return func() ([]string, error) { return flags, nil }
}

// KubernetesVersion picks a version, such as "1.35".
func KubernetesVersion(version string) Option {
	return Flags("--kubernetes-version=" + version)
}

// By their flags, the functions that give the clusters that tests get forks of.
var originals sync.Map

// Config starts a cluster as [Start] does, and returns the settings of its administrator's client.
func Config(t testing.TB, options ...Option) *rest.Config {
	t.Helper()
	return Start(t, options...).Config
}

// Start returns a cluster that ends with the test. If the test fails, what is wrong in the cluster is logged.
// It is safe with t.Parallel.
func Start(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	var flags []string
	for _, option := range options {
		more, err := option()
		check(t, err)
		flags = append(flags, more...)
	}
	start := sync.OnceValues(func() (*held, error) { return hold(flags) })
	known, _ := originals.LoadOrStore(strings.Join(flags, "\x00"), start)
	original, err := known.(func() (*held, error))()
	check(t, err)

	var fork described
	check(t, original.call("POST", "forks", nil, &fork))
	cluster := &Cluster{Config: fork.config(), Kubeconfig: filepath.Join(original.Folder, fork.Name), t: t, api: fork}
	t.Cleanup(func() {
		if t.Failed() {
			cluster.logReport()
		}
		check(t, original.call("DELETE", "forks/"+fork.Name, nil, nil))
		check(t, os.Remove(cluster.Kubeconfig))
	})
	check(t, os.WriteFile(cluster.Kubeconfig, []byte(fork.Kubeconfig), 0o600))
	return cluster
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("kelsontest: %v", err)
	}
}
