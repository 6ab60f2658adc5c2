package kelsontest

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// A Cluster belongs to one test. Its methods stop that test on an error, so call them from the test's goroutine.
type Cluster struct {
	// Config is the administrator's.
	Config *rest.Config
	// Kubeconfig is the path of the same as a file, for subprocesses.
	Kubeconfig string

	t   testing.TB
	api described
}

// A Fault says which requests go wrong, how often, and in what way. Its fields are the flags of `kelson fault add`.
type Fault struct {
	Verbs       []string `json:"verbs,omitempty"`
	Resource    string   `json:"resource,omitempty"`
	Subresource *string  `json:"subresource,omitempty"`
	Namespace   string   `json:"namespace,omitempty"`
	Name        string   `json:"name,omitempty"`
	User        string   `json:"user,omitempty"`
	OnlyChanges bool     `json:"onlyChanges,omitempty"`
	Nth         int      `json:"nth,omitempty"`
	Times       int      `json:"times,omitempty"`
	Probability float64  `json:"probability,omitempty"`
	Seed        uint64   `json:"seed,omitempty"`
	// Effect is fail, lostAnswer, freeze, holdWatch, cutWatch, expireWatch or staleList.
	Effect   string `json:"effect,omitempty"`
	Delay    string `json:"delay,omitempty"`
	Status   int    `json:"status,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
}

// A Rule is a fault that was added.
type Rule struct {
	ID, Matched, Fired int
	Fault              Fault
}

// A Revision is one change to an object.
type Revision struct {
	Revision                                     uint64
	Time                                         time.Time
	Type, User, Manager, Verb, Subresource, Diff string
}

// History is what has happened to an object.
type History struct {
	// Revisions has the oldest first.
	Revisions []Revision
	// Cut is set if the recording has dropped changes to objects of this resource.
	Cut map[string]any
}

// Apply applies the manifests in these files and folders. Definitions go before their uses.
func (c *Cluster) Apply(paths ...string) {
	c.t.Helper()
	arguments := []string{"apply", "--kubeconfig=" + c.Kubeconfig}
	for _, path := range paths {
		absolute, err := filepath.Abs(path)
		check(c.t, err)
		arguments = append(arguments, absolute)
	}
	_, err := run(arguments...)
	check(c.t, err)
}

// Settle waits for up to 30 seconds, until the controllers have nothing to do and no client has written for a second.
func (c *Cluster) Settle() {
	c.t.Helper()
	c.SettleFor(time.Second, 30*time.Second)
}

// SettleFor is like [Cluster.Settle], with other times.
func (c *Cluster) SettleFor(quiet, timeout time.Duration) {
	c.t.Helper()
	var outcome map[string]any
	c.call("POST", "settle", map[string]string{"quiet": quiet.String(), "timeout": timeout.String()}, &outcome)
	if outcome["settled"] != true {
		why, _ := json.MarshalIndent(outcome, "", "  ")
		c.t.Fatalf("kelsontest: the cluster has not settled: %s", why)
	}
}

// Now is the cluster's time.
func (c *Cluster) Now() time.Time {
	c.t.Helper()
	var clock struct{ Now time.Time }
	c.call("GET", "clock", nil, &clock)
	return clock.Now
}

// AdvanceClock fires all that falls due in that time, in order, and returns the new time.
func (c *Cluster) AdvanceClock(duration time.Duration) time.Time {
	c.t.Helper()
	var clock struct{ Now time.Time }
	c.call("POST", "clock/advance", map[string]string{"duration": duration.String()}, &clock)
	return clock.Now
}

// AddFault makes requests go wrong until the faults are cleared.
func (c *Cluster) AddFault(fault Fault) (rule Rule) {
	c.t.Helper()
	c.call("POST", "faults", fault, &rule)
	return rule
}

// Faults lists the rules, with how often each has fired.
func (c *Cluster) Faults() []Rule {
	c.t.Helper()
	var list struct{ Items []Rule }
	c.call("GET", "faults", nil, &list)
	return list.Items
}

// ClearFaults removes every rule.
func (c *Cluster) ClearFaults() {
	c.t.Helper()
	c.call("DELETE", "faults", nil, nil)
}

// History takes a resource as kubectl names it, such as "configmap". The values of Secrets are hidden.
func (c *Cluster) History(resource, namespace, name string) (history History) {
	c.t.Helper()
	query := url.Values{"resource": {resource}, "namespace": {namespace}, "name": {name}}
	c.call("GET", "history?"+query.Encode(), nil, &history)
	return history
}

func (c *Cluster) call(method, route string, body, answer any) {
	c.t.Helper()
	check(c.t, c.api.call(method, route, body, answer))
}

func (c *Cluster) logReport() {
	// They would fail the report's own requests. If this fails, so does the report.
	_ = c.api.call("DELETE", "faults", nil, nil)
	if report, err := run("status", "--kubeconfig="+c.Kubeconfig); err != nil {
		c.t.Logf("The kelson cluster cannot be read: %v", err)
	} else if report != "" {
		c.t.Logf("What the kelson cluster shows:\n%s", report)
	}
}
