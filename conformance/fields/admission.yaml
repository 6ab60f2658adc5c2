anchors:
- &admission admissionregistration.k8s.io/v1
- &rule {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}

mutating-policy:
  apiVersion: *admission
  kind: MutatingAdmissionPolicy
  since: "1.36"
  skip: [spec.matchConstraints.resourceRules.0.api, spec.matchConstraints.resourceRules.0.resources]
  spec:
    paramKind: {apiVersion: v1, kind: ConfigMap}
    matchConstraints: {resourceRules: [*rule]}
    matchConditions: [{name: a, expression: "true"}]
    variables: [{name: a, expression: "1"}]
    reinvocationPolicy: Never
    mutations:
    - {patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}
    - {patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{}]"}}
mutating-policy-binding:
  apiVersion: *admission
  kind: MutatingAdmissionPolicyBinding
  since: "1.36"
  skip: [spec.matchResources.resourceRules.0.api, spec.matchResources.resourceRules.0.resources]
  spec:
    policyName: a
    paramRef: {name: a, parameterNotFoundAction: Deny}
    matchResources: {resourceRules: [*rule]}
