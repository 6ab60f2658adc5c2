# ValidatingAdmissionPolicy at its edges: faults in the configuration, other versions, and what is exempt.
- paths:
  - &maps-dry /api/v1/namespaces/$NS/configmaps?dryRun=All
  - &policies /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies
  - &the-policy /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS
  bodies:
  - &on-maps {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
  - &policy-body
    metadata: {name: $NS}
    spec:
      matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, resourceRules: [*on-maps]}
      validations: [{expression: "object.data.k != 'bad'", message: k is bad}]
  - &by-label {objectSelector: {matchLabels: {case: $NS}}, resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE]}]}
  - &labelled {name: $NS-x, labels: {case: $NS}}
  steps:
  - &policy {post: *policies, body: *policy-body, quiet: true}
  - &bind {post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings, body: {metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}, quiet: true}
  - &refused {post: *maps-dry, body: {metadata: {name: probe}, data: {k: bad}}, code: 422}
  - &enforced {<<: *refused, settle: 2}
  - &allowed {<<: *refused, code: 201, only: [data]}
  - &ignore-errors {patch: *the-policy, type: merge, body: {spec: {failurePolicy: Ignore}}, quiet: true}

- name: a refusal is a whole Status, under the generated name
  steps:
  - {<<: *policy, edit: {spec.validations.0.reason: RequestEntityTooLarge}}
  - *bind
  - {<<: *enforced, code: 413}
  - {<<: *refused, edit: {metadata: {generateName: probe-}}, code: 413, only: [reason, details.kind]}

- name: a parameter kind that is not served follows the failure policy, not the actions
  steps:
  - {<<: *policy, edit: {spec.paramKind: {apiVersion: nowhere.example.com/v1, kind: Absent}}}
  - {<<: *bind, edit: {spec.validationActions: [Warn]}}
  - {<<: *enforced, says: ["ValidatingAdmissionPolicy '$NS' denied request: failed to configure policy"]}
  - *ignore-errors
  - {<<: *allowed, settle: 2}

- name: params are null without a reference
  steps:
  - {<<: *policy, edit: {spec.paramKind: {apiVersion: v1, kind: LimitRange}, spec.validations: [{expression: params != null, message: no params}]}}
  - *bind
  - {<<: *enforced, says: [no params]}

- name: a cluster-scoped parameter has no namespace
  steps:
  - <<: *policy
    edit:
      spec.paramKind: {apiVersion: v1, kind: Namespace}
      spec.validations: [{expression: "false", messageExpression: "'from ' + params.metadata.name"}]
  - {<<: *bind, edit: {spec.paramRef: {name: default, parameterNotFoundAction: Deny}}}
  - {<<: *enforced, says: [from default]}
  - {patch: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/$NS, type: merge, body: {spec: {paramRef: {namespace: default}}}, quiet: true}
  - {<<: *enforced, says: [failed to configure binding]}

- name: a false match condition outweighs one that errs
  steps:
  - {<<: *policy, edit: {spec.matchConditions: [{name: errs, expression: object.data.absent == 'x'}, {name: bad, expression: object.data.k == 'bad'}]}}
  - *bind
  - {<<: *enforced, says: ["no such key: absent"]}
  - {<<: *allowed, edit: {data.k: good}}
  - *ignore-errors
  - {<<: *allowed, settle: 2}

- name: an error only warns under a binding that warns
  steps:
  - *policy
  - {<<: *bind, edit: {spec.validationActions: [Warn]}}
  - {<<: *allowed, edit: {data: {other: x}}, settle: 2}

- name: an audit annotation that errs follows the failure policy, not the actions
  steps:
  - {<<: *policy, edit: {spec.auditAnnotations: [{key: note, valueExpression: string(object.data.note)}]}}
  - {<<: *bind, edit: {spec.validationActions: [Audit]}}
  - {<<: *enforced, says: ["no such key: note"]}
  - {<<: *allowed, edit: {data.note: here}}

- name: a costly expression is stopped
  steps:
  - {<<: *policy, edit: {spec.validations: [{expression: "[object.data.k.replace('', object.data.k)].all(a, [a.replace('', object.data.k).replace('', object.data.k)].all(b, b.contains(b)))"}]}}
  - *bind
  - {<<: *refused, edit: {data.k: aaaaaaaaaaaaaaaaaaaa}, settle: 2, says: [cost]}

- name: a policy sees an object in the version that it names
  steps:
  - <<: *policy
    edit:
      spec.matchConstraints.resourceRules: [{apiGroups: [autoscaling], apiVersions: [v1], resources: [horizontalpodautoscalers], operations: [CREATE]}]
      spec.validations: [{expression: "false", messageExpression: "'%s %s %s %d'.format([object.apiVersion, request.kind.version, request.requestKind.version, object.spec.targetCPUUtilizationPercentage])"}]
  - *bind
  - <<: *enforced
    post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers?dryRun=All
    body: {metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
    says: [autoscaling/v1 v1 v2 80]

- name: policies judge namespaces and webhook configurations, but not policies
  steps:
  - {<<: *policy, edit: {spec.matchConstraints: *by-label, spec.validations: [{expression: namespaceObject != null, message: in no namespace}]}}
  - *bind
  - {<<: *enforced, post: "/api/v1/namespaces?dryRun=All", body: {metadata: *labelled}, says: [in no namespace]}
  - {<<: *refused, post: "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All", body: {metadata: *labelled}}
  - {<<: *policy, edit: {metadata: *labelled}}

- name: the authorizer knows the request's resource, paths and service accounts
  steps:
  - <<: *policy
    edit:
      spec.variables:
      - {name: own, expression: "authorizer.requestResource.check('delete').allowed()"}
      - {name: path, expression: "authorizer.path('/metrics').check('get').allowed()"}
      - {name: account, expression: "authorizer.serviceAccount(request.namespace, 'default').group('').resource('secrets').check('list').allowed()"}
      spec.validations: [{expression: "!variables.own || !variables.path", message: both are allowed}, {expression: "!variables.account"}]
  - *bind
  - {<<: *enforced, says: [both are allowed]}

- name: expressions are type-checked when they are written
  steps:
  - &bad-policy {<<: *policy, quiet: false, code: 422, edit: {spec.validations.0.expression: object.spec.enabled}}
  - {<<: *bad-policy, edit: {spec.validations.0.expression: "request.uid == ''"}}
  - {<<: *bad-policy, edit: {spec.validations.0.messageExpression: "authorizer.path('/').check('get').reason()"}}
  - {<<: *bad-policy, edit: {spec.auditAnnotations: [{key: a, valueExpression: "1"}]}}
  - {<<: *bad-policy, edit: {spec.variables: [{name: a, expression: variables.b}, {name: b, expression: "1"}]}}
  - {<<: *bad-policy, edit: {spec.variables: [{name: a, expression: "1"}], spec.matchConditions: [{name: c, expression: variables.a == 1}]}}
  - {<<: *bad-policy, edit: {spec.variables: [{name: a, expression: "1"}], spec.validations.0.expression: "variables.a == 'one'"}}
  - &class {post: "/apis/resource.k8s.io/v1/deviceclasses?dryRun=All", body: {metadata: {name: a}, spec: {selectors: [{cel: {expression: "cel.bind(it, device.attributes['a.b'], it.healthy)"}}]}}, quiet: true}
  - {<<: *class, edit: {spec.selectors.0.cel.expression: "device.capacity['a.b'].memory.isLessThan(quantity('1'))"}}
  - {<<: *class, edit: {spec.selectors.0.cel.expression: device.allowMultipleAllocations}, quiet: false, code: 422}
  - {<<: *class, edit: {spec.selectors.0.cel.expression: device.driver}, quiet: false, code: 422}
