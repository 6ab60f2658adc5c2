# What controllers note for others: topology hints, trigger times, and warnings about a policy's types.
- anchors:
  - &merge {type: merge, quiet: true}
  - &node {post: /api/v1/nodes, quiet: true, body: {status: {allocatable: {cpu: "4"}, conditions: [{type: Ready, status: "True"}]}}}
  - &service {post: /api/v1/namespaces/$NS/services, quiet: true, body: {metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}}
  - &pod {post: /api/v1/namespaces/$NS/pods, quiet: true, body: {metadata: {name: p$I, labels: {app: web}}, spec: {nodeName: east, containers: [{name: app, image: app}]}}}
  - &ready {<<: *merge, patch: /api/v1/namespaces/$NS/pods/p$I/status,
            body: {status: {phase: Running, podIP: 10.1.0.1$I, podIPs: [{ip: 10.1.0.1$I}], conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}
  - &slices /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices
  - &hints {get: *slices, only: [items.*.endpoints.*.hints], sort: true, settle: true}
  - &sliceTime {get: *slices, only: [items.*.metadata.annotations], settle: true}
  - &endpointsTime {get: /api/v1/namespaces/$NS/endpoints/web, only: [metadata.annotations], settle: true}
  - &policy {post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies, quiet: true,
             body: {metadata: {name: $NS}, spec: {matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}}}}
  - &checked {get: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS, settle: true,
              only: [status.observedGeneration, status.typeChecking.expressionWarnings.*.fieldRef]}

- name: automatic hints share endpoints out by the CPU of zones
  steps:
  - {<<: *node, edit: {metadata: {name: east, labels: {topology.kubernetes.io/zone: east}}}}
  - {<<: *node, edit: {metadata: {name: west, labels: {topology.kubernetes.io/zone: west}}, status.allocatable.cpu: "12"}}
  - {<<: *node, edit: {metadata: {name: boss, labels: {node-role.kubernetes.io/control-plane: ""}}}}
  - {<<: *pod, repeat: 4}
  - {<<: *ready, repeat: 4}
  - {sleep: 1}
  - {<<: *service, edit: {metadata.annotations: {service.kubernetes.io/topology-mode: Auto}, spec.trafficDistribution: PreferClose}}
  - *hints
  - {get: "/api/v1/namespaces/$NS/events?fieldSelector=reason%3DTopologyAwareHintsEnabled", only: [items.0.type], settle: true}
  - {delete: "/api/v1/namespaces/$NS/pods/p$I?gracePeriodSeconds=0", repeat: 3}
  - *hints
  - {get: "/api/v1/namespaces/$NS/events?fieldSelector=reason%3DTopologyAwareHintsDisabled", only: [items.0.type], settle: true}
  - {<<: *merge, patch: /api/v1/namespaces/$NS/services/web, body: {metadata: {annotations: null}}}
  - *hints

- name: slices and Endpoints say when the change behind them happened
  steps:
  - {<<: *node, edit: {metadata: {name: $NS}}}
  - *service
  - *sliceTime
  - *endpointsTime
  - {<<: *pod, repeat: 1, edit: {spec.nodeName: $NS}}
  - {<<: *ready, repeat: 1}
  - *sliceTime
  - *endpointsTime
  - {<<: *merge, patch: /api/v1/namespaces/$NS/pods/p0/status, body: {status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2021-01-01T00:00:00Z"}]}}}
  - *sliceTime
  - *endpointsTime
  - {delete: "/api/v1/namespaces/$NS/pods/p0?gracePeriodSeconds=0", quiet: true}
  - *sliceTime
  - *endpointsTime

- name: a policy is warned of fields and types that its kinds lack
  steps:
  - <<: *policy
    edit:
      spec.paramKind: {apiVersion: v1, kind: ConfigMap}
      spec.variables: [{name: count, expression: object.spec.replicas}]
      spec.validations:
      - {expression: "object.spec.replicas > 1 && object.metadata.labels.team == params.data.team && object.kind != ''"}
      - {expression: "object.replicas > 1", messageExpression: "'not ' + oldObject.metadata.nome"}
      - {expression: "object.spec.replicas > '1'"}
      - {expression: "has(params.spec)"}
      - {expression: "variables.count == 'one'"}
      - {expression: "object.spec.strategy.rollingUpdate.maxSurge == 1 && object.metadata.creationTimestamp > timestamp('2020-01-01T00:00:00Z')"}
  - {<<: *checked, says: ["apps/v1, Kind=Deployment", "undefined field 'replicas'"]}
  - {<<: *merge, patch: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS, body: {spec: {validations: [{expression: "true"}]}}}
  - {<<: *checked, only: [status]}

- name: a policy for any group is not checked
  steps:
  - {<<: *policy, edit: {spec.matchConstraints.resourceRules.0.apiGroups: ["*"], spec.validations: [{expression: "object.replicas > 1"}]}}
  - {<<: *checked, only: [status]}

- name: a policy for a custom resource is checked against its schema
  steps:
  - post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    quiet: true
    body:
      metadata: {name: pools.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {plural: pools, kind: Pool}
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {depth: {type: integer}}}}}]
  - {get: /apis/example.com/v1/pools, quiet: true, settle: 32}
  - <<: *policy
    edit:
      spec.matchConstraints.resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [pools]}]
      spec.validations: [{expression: "object.depth > 1 && has(object.metadata.labels)"}, {expression: "object.width > 1"}]
  - *checked
