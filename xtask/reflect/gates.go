package main

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	logs "k8s.io/component-base/logs/api/v1"
	metrics "k8s.io/component-base/metrics/features"
	_ "k8s.io/kubernetes/pkg/features"
)

type gate struct {
	Stage  string                `json:"stage"`
	On     bool                  `json:"on"`
	Locked bool                  `json:"locked"`
	Needs  []featuregate.Feature `json:"needs"`
}

type gates map[featuregate.Feature]gate

// Releases before 1.35 do not say which gates need others.
type withDependencies interface {
	Dependencies() map[featuregate.Feature][]featuregate.Feature
}

func featureGates() gates {
	known := feature.DefaultMutableFeatureGate
	must(logs.AddFeatureGates(known))
	must(metrics.AddFeatureGates(known))
	var needs map[featuregate.Feature][]featuregate.Feature
	if known, ok := known.(withDependencies); ok {
		needs = known.Dependencies()
	}
	all := gates{}
	for name, spec := range known.GetAll() {
		if name != "AllAlpha" && name != "AllBeta" {
			stage := cmp.Or(strings.ToLower(string(spec.PreRelease)), "stable")
			all[name] = gate{stage, spec.Default, spec.LockToDefault, needs[name]}
		}
	}
	return all
}

// switched is the gate with its other value, and all that must follow: what it needs, or what needs it.
func (all gates) switched(name featuregate.Feature) map[string]bool {
	on := !all[name].On
	settings := map[string]bool{}
	for pending := []featuregate.Feature{name}; len(pending) > 0; pending = pending[1:] {
		settings[string(pending[0])] = on
		for other, spec := range all {
			follows := on && slices.Contains(all[pending[0]].Needs, other) || !on && slices.Contains(spec.Needs, pending[0])
			if follows && spec.On != on {
				pending = append(pending, other)
			}
		}
	}
	return settings
}
