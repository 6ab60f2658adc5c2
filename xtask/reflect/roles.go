package main

import (
	"maps"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	policy "k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"
)

// The default roles and bindings by kind, and the values that the gates which affect them had.
type roles struct {
	Gates   map[featuregate.Feature]bool `json:"gates"`
	Objects map[string]any               `json:"objects"`
}

func inEveryNamespace[T any](byNamespace map[string][]T) (all []T) {
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		all = append(all, byNamespace[namespace]...)
	}
	return all
}

func defaultRoles() map[string]any {
	return map[string]any{
		"ClusterRole":        slices.Concat(policy.ClusterRoles(), policy.ControllerRoles()),
		"ClusterRoleBinding": slices.Concat(policy.ClusterRoleBindings(), policy.ControllerRoleBindings()),
		"Role":               inEveryNamespace[rbacv1.Role](policy.NamespaceRoles()),
		"RoleBinding":        inEveryNamespace[rbacv1.RoleBinding](policy.NamespaceRoleBindings()),
	}
}

// whileSwitched calls `look` with these gates at their other values, unless Kubernetes refuses that.
func (all gates) whileSwitched(look func(), names ...featuregate.Feature) {
	settings, defaults := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		maps.Copy(settings, all.switched(name))
	}
	for name, on := range settings {
		defaults[name] = !on
	}
	if feature.DefaultMutableFeatureGate.DeepCopy().SetFromMap(settings) == nil {
		must(feature.DefaultMutableFeatureGate.SetFromMap(settings))
		look()
		must(feature.DefaultMutableFeatureGate.SetFromMap(defaults))
	}
}

// rolesByGates gives the defaults, and what each gate that is past alpha, and each pair of them, makes of them.
func rolesByGates(all gates) (variants []roles) {
	var affecting []featuregate.Feature
	defaults := defaultRoles()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		all.whileSwitched(func() {
			if all[name].Stage != "alpha" && !reflect.DeepEqual(defaultRoles(), defaults) {
				affecting = append(affecting, name)
			}
		}, name)
	}
	record := func() {
		values := map[featuregate.Feature]bool{}
		for _, name := range affecting {
			values[name] = feature.DefaultFeatureGate.Enabled(name)
		}
		variants = append(variants, roles{values, defaultRoles()})
	}
	record()
	for index, first := range affecting {
		for _, second := range affecting[index:] {
			all.whileSwitched(record, first, second)
		}
	}
	return variants
}
