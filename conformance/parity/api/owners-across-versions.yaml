# Managed fields where two versions of a kind name a field differently.
- anchors:
  - &owned [spec, metadata.annotations, metadata.managedFields]
  - &v1
    name: v1
    served: true
    storage: true
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, note: {type: string}}}}}}
  - &v2
    name: v2
    served: true
    storage: false
    subresources: {scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.size}}
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {count: {type: integer}, note: {type: string}}}}}}
  - &define
    post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    quiet: true
    body:
      metadata: {name: crates.$NS.example.com}
      spec:
        group: $NS.example.com
        scope: Namespaced
        names: {plural: crates, kind: Crate}
        versions: [*v1, *v2]
        conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: $HOOK/convert/size/count, caBundle: $CA}}}
  - &served {get: /apis/$NS.example.com/v2/namespaces/$NS/crates, settle: 1, quiet: true}
  - &old {type: apply, body: {apiVersion: $NS.example.com/v1, kind: Crate, metadata: {name: a}}, only: *owned}
  - &new {type: apply, body: {apiVersion: $NS.example.com/v2, kind: Crate, metadata: {name: a}}, only: *owned}
  - &ann-v1 /apis/$NS.example.com/v1/namespaces/$NS/crates/a?fieldManager=ann
  - &ann-v2 /apis/$NS.example.com/v2/namespaces/$NS/crates/a?fieldManager=ann
  - &bob-v1 /apis/$NS.example.com/v1/namespaces/$NS/crates/a?fieldManager=bob
  - &bob-v2 /apis/$NS.example.com/v2/namespaces/$NS/crates/a?fieldManager=bob
  - &refused {code: 409, only: [details.causes]}
  - &target {apiVersion: apps/v1, kind: Deployment, name: shop}
  - &scaler-v1
    patch: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/shop?fieldManager=ann
    type: apply
    only: *owned
    body: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: shop}, spec: {maxReplicas: 9, scaleTargetRef: *target}}
  - &scaler-v2
    patch: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/shop?fieldManager=ann
    type: apply
    only: *owned
    body: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: shop}, spec: {maxReplicas: 9, scaleTargetRef: *target}}
  - &bob-scales /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/shop?fieldManager=bob
  - &cpu {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 30}}}
  - &memory {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 60}}}

- name: a renamed field is fought over, shared and taken
  steps:
  - *define
  - *served
  - {<<: *old, patch: *ann-v1, edit: {spec: {size: 1, note: x}}}
  - {<<: [*refused, *new], patch: *bob-v2, edit: {spec: {count: 2}}}
  - {<<: *new, patch: *bob-v2, edit: {spec: {count: 1}}}
  - {<<: *old, patch: *ann-v1, edit: {spec: {note: x}}}
  - {patch: *ann-v1, type: merge, body: {spec: {size: 3}}, only: *owned}

- name: an applier that changes version lets go of a renamed field
  steps:
  - *define
  - *served
  - {<<: *old, patch: *ann-v1, edit: {spec: {size: 1, note: x}}}
  - {<<: *new, patch: *ann-v2, edit: {spec: {count: 1}}}
  - {<<: *old, patch: *ann-v1, edit: {spec: {note: z}}}

- name: a scale takes the count from an owner in another version
  steps:
  - *define
  - *served
  - {<<: *old, patch: *ann-v1, edit: {spec: {size: 1, note: x}}}
  - {patch: "/apis/$NS.example.com/v2/namespaces/$NS/crates/a/scale?fieldManager=bob", type: merge, body: {spec: {replicas: 4}}, only: [spec]}
  - {get: /apis/$NS.example.com/v1/namespaces/$NS/crates/a, only: [spec, metadata.managedFields.*.manager, metadata.managedFields.*.fieldsV1]}

- name: with its webhook down an object can be patched but not applied to
  steps:
  - *define
  - *served
  - {<<: *new, patch: *ann-v2, edit: {spec: {count: 1}}}
  - patch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/crates.$NS.example.com
    type: json
    body: [{op: replace, path: /spec/conversion/webhook/clientConfig/url, value: $HOOK/error}]
    quiet: true
  - {get: /apis/$NS.example.com/v2/namespaces/$NS/crates/a, settle: 2, code: 500, quiet: true}
  - {<<: *old, patch: *bob-v1, edit: {spec: {note: x}}, code: 500, quiet: true}
  - {patch: *bob-v1, type: merge, body: {spec: {note: x}}, only: [spec]}

- name: an autoscaler's CPU target and its metrics are one field
  steps:
  - {<<: *scaler-v1, edit: {spec.targetCPUUtilizationPercentage: 50}}
  - {<<: [*refused, *scaler-v2], patch: *bob-scales, edit: {spec.metrics: [*cpu]}}
  - {patch: *bob-scales, type: merge, body: {spec: {metrics: [*cpu]}}, only: *owned}
  - {<<: [*refused, *scaler-v1], edit: {spec.targetCPUUtilizationPercentage: 50}}

- name: an autoscaler that moves back to v1 loses what only v2 can say
  steps:
  - {<<: *scaler-v2, edit: {spec.minReplicas: 2, spec.metrics: [*memory], spec.behavior.scaleUp.selectPolicy: Min}}
  - {<<: *scaler-v1}

- name: an autoscaler that moves on to v2 loses its minimum
  steps:
  - {<<: *scaler-v1, edit: {spec.minReplicas: 2, spec.targetCPUUtilizationPercentage: 50}}
  - {<<: *scaler-v2, edit: {spec.metrics: [*memory]}}

- name: an autoscaler that moves on to v2 without metrics
  steps:
  - {<<: *scaler-v1, edit: {spec.minReplicas: 2, spec.targetCPUUtilizationPercentage: 50}}
  - {<<: *scaler-v2}

- name: a write to an event drops the owners of its other group
  steps:
  - &core-event
    patch: /api/v1/namespaces/$NS/events/e?fieldManager=ann
    type: apply
    body: {apiVersion: v1, kind: Event, metadata: {name: e, labels: {a: one}}, involvedObject: {kind: Pod, namespace: $NS, name: p}, message: one}
    only: [metadata.managedFields, metadata.labels]
  - patch: /apis/events.k8s.io/v1/namespaces/$NS/events/e?fieldManager=bob
    type: apply
    body: {apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: e, labels: {b: one}}, note: one}
    only: [metadata.managedFields, metadata.labels]
  - {<<: *core-event, edit: {message: two}}
  - {patch: "/apis/events.k8s.io/v1/namespaces/$NS/events/e?fieldManager=bob", type: merge, body: {metadata: {labels: {c: one}}}, only: [metadata.managedFields]}

- name: an owner in a version that is gone owns nothing
  steps:
  - {post: "/api/v1/namespaces/$NS/configmaps?fieldManager=ann", body: {metadata: {name: a}, data: {k: one}}, quiet: true}
  - patch: /api/v1/namespaces/$NS/configmaps/a?fieldManager=ann
    type: json
    body: [{op: replace, path: /metadata/managedFields/0/apiVersion, value: v1beta3}, {op: add, path: /data/l, value: one}]
    only: [metadata.managedFields]
  - patch: /api/v1/namespaces/$NS/configmaps/a?fieldManager=bob
    type: apply
    body: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: two}}
    only: [metadata.managedFields]
