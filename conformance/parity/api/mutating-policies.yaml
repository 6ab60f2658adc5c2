# MutatingAdmissionPolicy and its bindings. Each case's policy matches only its own namespace.
# Where a case tries several mutations, the label `try` of the object picks one.
- since: "1.36"
  paths:
  - &policies /apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicies
  - &bindings /apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings
  - &applied spec.mutations.0.applyConfiguration.expression
  - &rule spec.matchConstraints.resourceRules.0
  - &try metadata.labels.try
  bodies:
  - &here {matchLabels: {kubernetes.io/metadata.name: $NS}}
  - &on-writes {apiGroups: ["*"], apiVersions: [v1], resources: [configmaps, pods, widgets], operations: [CREATE, UPDATE]}
  - &apply {patchType: ApplyConfiguration}
  - &patch {patchType: JSONPatch}
  - &mark {<<: *apply, applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'seen': 'yes'}}}"}}
  - &count-a {<<: *apply, applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'n': object.metadata.?labels.n.orValue('') + 'a'}}}"}}
  - &picked [{name: try, expression: "object.metadata.?labels.try.orValue('')"}]
  - &policy-body
    metadata: {name: $NS}
    spec: {matchConstraints: {namespaceSelector: *here, resourceRules: [*on-writes]}, reinvocationPolicy: Never, variables: *picked, mutations: [*mark]}
  steps:
  - &policy {post: *policies, body: *policy-body, quiet: true}
  - &bind {post: *bindings, body: {metadata: {name: $NS}, spec: {policyName: $NS}}, quiet: true}
  - &map {post: "/api/v1/namespaces/$NS/configmaps?dryRun=All", body: {metadata: {name: a}, data: {k: one}}, only: [metadata.labels, data]}
  - &active {<<: *map, settle: 2.5}
  - &pod
    post: /api/v1/namespaces/$NS/pods?dryRun=All
    body: {metadata: {name: a}, spec: {containers: [{name: a, image: a, args: [x]}]}}
    only: [metadata.labels, spec.containers, spec.hostname]
  - &failed {code: 403, only: [reason, details.name, details.kind]}

- name: a mutating policy and its binding get defaults, and are printed
  steps:
  - {<<: *policy, edit: {spec.paramKind: {apiVersion: v1, kind: Secret}}, quiet: false, only: [metadata.generation, spec]}
  - {<<: *bind, edit: {spec.matchResources: {resourceRules: [*on-writes]}}, quiet: false, only: [metadata.generation, spec]}
  - {get: /apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicies/$NS, accept: &table "application/json;as=Table;g=meta.k8s.io;v=v1", only: [columnDefinitions.*.name, rows.0.cells]}
  - {get: /apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings/$NS, accept: *table, only: [columnDefinitions.*.name, rows.0.cells]}

- name: a mutation must have the right type, and cannot be about a delete
  steps:
  - {<<: *policy, edit: {*applied : "object"}, quiet: false, code: 422}
  - {<<: *policy, edit: {*applied : "Object.spec{}"}, quiet: false, code: 422}
  - {<<: *policy, edit: {spec.mutations: [{<<: *patch, jsonPatch: {expression: "[]"}}]}, quiet: false, code: 422}
  - {<<: *policy, edit: {spec.mutations: [{<<: *patch, jsonPatch: {expression: "[JSONPatch{op: 1}]"}}]}, quiet: false, code: 422}
  - {<<: *policy, edit: {spec.mutations: [{<<: *patch, jsonPatch: {expression: "[JSONPatch{to: 'a'}]"}}]}, quiet: false, code: 422}
  - {<<: *policy, edit: {spec.variables.0.expression: "Object{}"}, quiet: false, code: 422}
  - {<<: *policy, edit: {spec.variables.0.expression: "jsonpatch.escapeKey('a')"}, quiet: false, code: 422}
  - {<<: *policy, edit: {*rule : {<<: *on-writes, operations: [DELETE]}}, quiet: false, code: 422}
  - {<<: *policy, edit: {*rule : {<<: *on-writes, operations: [NONE]}}, quiet: false, code: 422}
  - {<<: *bind, edit: {spec.matchResources: {resourceRules: [{<<: *on-writes, operations: [DELETE]}]}}, quiet: false, code: 422}
  - {<<: *bind, post: "/apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings?dryRun=All", edit: {spec.matchResources: {excludeResourceRules: [{<<: *on-writes, operations: [DELETE]}]}}}

- name: a policy mutates creates and updates while it is bound
  steps:
  - {<<: *policy, edit: {*applied : "Object{data: {'was': string(oldObject == null ? namespaceObject.status.phase : oldObject.data.k), 'by': request.operation}}"}}
  - *bind
  - *active
  - {<<: *map, post: /api/v1/namespaces/$NS/configmaps, only: [data, metadata.managedFields.*.fieldsV1]}
  - {patch: /api/v1/namespaces/$NS/configmaps/a, type: merge, body: {data: {k: two}}, only: [data]}
  - {delete: /api/v1/namespaces/$NS/configmaps/a, quiet: true}
  - {delete: /apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings/$NS, quiet: true}
  - *active

- name: an apply configuration merges by keys, is defaulted, and may not touch what is atomic
  steps:
  - <<: *policy
    edit:
      spec.mutations:
      - *mark
      - <<: *apply
        applyConfiguration:
          expression: |
            variables.try == 'sidecar' ? Object{spec: Object.spec{containers: [Object.spec.containers{name: 'b', image: 'b'}]}} :
            variables.try == 'each' ? Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, tty: true})}} :
            variables.try == 'optional' ? Object{spec: Object.spec{?hostname: optional.of('h'), ?subdomain: optional.none()}} :
            variables.try == 'atomic' ? Object{spec: Object.spec{containers: [Object.spec.containers{name: 'a', args: ['y']}]}} :
            variables.try == 'selector' ? Object{spec: Object.spec{nodeSelector: {'a': 'b'}}} :
            variables.try == 'misnamed' ? Object{spec: Object.status{}} :
            variables.try == 'map' ? Object{spec: Object.spec{containers: [{'name': 'b', 'image': 'b'}]}} :
            variables.try == 'unknown' ? Object{spec: Object.spec{none: 1}} :
            variables.try == 'mistyped' ? Object{spec: Object.spec{hostname: 1}} :
            variables.try == 'null' ? Object{spec: Object.spec{hostname: null}} :
            variables.try == 'costly' ? Object{spec: Object.spec{hostPID: size(lists.range(800).sort()) < 0}} :
            Object{}
  - *bind
  - *active
  - {<<: *pod, edit: {*try : sidecar}}
  - {<<: *pod, edit: {*try : each}}
  - {<<: *pod, edit: {*try : optional}}
  - {<<: [*failed, *pod], edit: {*try : atomic}, says: ["policy '$NS' with binding '$NS' denied request", may not mutate atomic]}
  - {<<: [*failed, *pod], edit: {*try : selector}}
  - {<<: [*failed, *pod], edit: {*try : misnamed}}
  - {<<: [*failed, *pod], edit: {*try : map}}
  - {<<: [*failed, *pod], edit: {*try : unknown}}
  - {<<: [*failed, *pod], edit: {*try : mistyped}}
  - {<<: [*failed, *pod], edit: {*try : "null"}}
  - {<<: [*failed, *pod], edit: {*try : costly}}

- name: a JSON patch applies unless one of its tests fails
  steps:
  - <<: *policy
    edit:
      spec.mutations:
      - *mark
      - <<: *patch
        jsonPatch:
          expression: |
            variables.try == 'escaped' ? [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('a.io/b'), value: 'c'}] :
            variables.try == 'object' ? [JSONPatch{op: 'add', path: '/spec/containers/-', value: Object.spec.containers{name: 'b', image: 'b', args: ['y']}}] :
            variables.try == 'tested' ? [JSONPatch{op: 'copy', from: '/metadata/name', path: '/spec/hostname'}, JSONPatch{op: 'test', path: '/metadata/name', value: 'a'}] :
            variables.try == 'missing' ? [JSONPatch{op: 'remove', path: '/spec/hostname'}] :
            variables.try == 'misnamed' ? [JSONPatch{op: 'add', path: '/spec/containers/-', value: Object.a{resources: Object.b{}}}] :
            variables.try == 'unknown' ? [JSONPatch{op: 'add', path: '/spec/none', value: 1}] :
            variables.try == 'mistyped' ? [JSONPatch{op: 'add', path: '/spec/hostname', value: 1}] :
            variables.try == 'invalid' ? [JSONPatch{op: 'add', path: '/spec/hostname', value: '-'}] :
            []
  - *bind
  - *active
  - {<<: *pod, edit: {*try : escaped}}
  - {<<: *pod, edit: {*try : object}}
  - {<<: *pod, edit: {*try : tested}}
  - {<<: *pod, edit: {*try : tested, metadata.name: b}}
  - {<<: [*failed, *pod], edit: {*try : missing}}
  - {<<: [*failed, *pod], edit: {*try : misnamed}}
  - {<<: *pod, edit: {*try : unknown}, code: 500, only: [reason]}
  - {<<: *pod, edit: {*try : mistyped}, code: 500, only: [reason]}
  - {<<: *pod, edit: {*try : invalid}, code: 422, only: [reason]}

- name: each mutation sees the one before it, and Ignore passes over only the one that fails
  steps:
  - <<: *policy
    edit:
      spec.failurePolicy: Ignore
      spec.variables: [{name: count, expression: string(size(object.data))}]
      spec.matchConditions: [{name: a, expression: "object.data.k != 'skip'"}]
      spec.mutations:
      - {<<: *apply, applyConfiguration: {expression: "Object{data: {'first': variables.count}}"}}
      - {<<: *apply, applyConfiguration: {expression: "Object{data: {'failed': object.none}}"}}
      - {<<: *apply, applyConfiguration: {expression: "Object{data: {'last': variables.count}}"}}
  - *bind
  - *active
  - {<<: *map, edit: {data.k: skip}}
  - {<<: *map, edit: {data: {other: one}}}

- name: a mutating policy runs once for each of its params
  steps:
  - {post: /api/v1/namespaces/$NS/limitranges, body: {metadata: {name: one}}, quiet: true}
  - {post: /api/v1/namespaces/$NS/limitranges, body: {metadata: {name: two}}, quiet: true}
  - <<: *policy
    edit:
      spec.paramKind: {apiVersion: v1, kind: LimitRange}
      spec.matchConditions: [{name: a, expression: "object.data.k != params.metadata.name"}]
      *applied : "Object{data: {string(params.metadata.name): 'yes'}}"
  - {<<: *bind, edit: {spec.paramRef: {selector: {}, parameterNotFoundAction: Deny}}}
  - *active
  - {<<: [*failed, *map], edit: {data: {other: one}}}
  - {patch: /apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings/$NS, type: merge, body: {spec: {paramRef: {selector: null, name: none}}}, quiet: true}
  - {<<: [*failed, *active]}

- name: a policy that asks runs again, and then so does a webhook
  steps:
  - {<<: *policy, edit: {spec.reinvocationPolicy: IfNeeded, spec.mutations: [*count-a]}}
  - post: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations
    quiet: true
    body:
      metadata: {name: $NS}
      webhooks:
      - {name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, namespaceSelector: *here, objectSelector: {matchLabels: {try: webhook}},
         reinvocationPolicy: IfNeeded, rules: [*on-writes], clientConfig: {url: $HOOK/label/team/blue, caBundle: $CA}}
  - *bind
  - *active
  - {hook_saw: true, quiet: true}
  - {<<: *map, edit: {*try : webhook}}
  - {hook_saw: true, only: ["*.object.metadata.labels"]}

- name: a policy mutates subresources
  steps:
  - <<: *policy
    edit:
      spec.matchConstraints.resourceRules: [{<<: *on-writes, resources: [configmaps, pods/status, deployments/scale]}]
      *applied : "object.kind == 'Pod' ? Object{status: Object.status{message: 'seen'}} : object.kind == 'Scale' ? Object{spec: Object.spec{replicas: 7}} : Object{data: {'seen': 'yes'}}"
  - *bind
  - *active
  - {<<: *pod, post: /api/v1/namespaces/$NS/pods, only: [status.message]}
  - {patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, body: {status: {reason: A}}, only: [status.message]}
  - post: /apis/apps/v1/namespaces/$NS/deployments
    body: {metadata: {name: a}, spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: a}]}}}}
    quiet: true
  - {patch: /apis/apps/v1/namespaces/$NS/deployments/a/scale, type: merge, body: {spec: {replicas: 2}}, <<: *failed}
  - patch: /apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicies/$NS
    type: merge
    body: {spec: {mutations: [{<<: *patch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/replicas', value: 7}]"}}]}}
    quiet: true
  - {patch: "/apis/apps/v1/namespaces/$NS/deployments/a/scale?dryRun=All", type: merge, body: {spec: {replicas: 2}}, only: [spec], settle: 2.5}

- name: a policy mutates a custom resource in the version that it names
  steps:
  - post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    quiet: true
    body:
      metadata: {name: widgets.$NS.example.com}
      spec:
        group: $NS.example.com
        scope: Namespaced
        names: {plural: widgets, kind: Widget}
        versions:
        - &v1
          name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {seen: {type: string}, size: {type: integer, default: 1}}}}}}
        - {<<: *v1, name: v2, storage: false}
  - <<: *policy
    edit:
      spec.mutations:
      - {<<: *apply, applyConfiguration: {expression: "Object{spec: Object.spec{seen: object.apiVersion}}"}}
      - {<<: *patch, jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/spec/size'}, JSONPatch{op: 'add', path: '/spec/none', value: 1}]"}}
  - *bind
  - &widget
    post: /apis/$NS.example.com/v1/namespaces/$NS/widgets?dryRun=All
    body: {apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: 5}}
    only: [apiVersion, spec]
    settle: 8
  - {<<: *widget, post: "/apis/$NS.example.com/v2/namespaces/$NS/widgets?dryRun=All", edit: {apiVersion: $NS.example.com/v2}, settle: 1}
