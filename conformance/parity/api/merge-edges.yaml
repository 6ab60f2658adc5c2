# Corners of patches, managed fields and server-side apply.
- anchors:
  - &cm /api/v1/namespaces/$NS/configmaps/a
  - &deploy /apis/apps/v1/namespaces/$NS/deployments/a
  - &configmap
    post: /api/v1/namespaces/$NS/configmaps
    body: {metadata: {name: a, finalizers: [x.io/a, x.io/b]}, data: {k: one}}
    quiet: true
  - &web
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: a}
    spec:
      selector: {matchLabels: {app: a}}
      template:
        metadata: {labels: {app: a}}
        spec: {containers: [{name: a, image: a1, env: [{name: A}, {name: B}, {name: C}]}]}
  - &deployment {post: /apis/apps/v1/namespaces/$NS/deployments, body: *web, quiet: true}
  - &seen [data, metadata.labels, metadata.finalizers]
  - &json {patch: *cm, type: json, only: *seen}
  - &smp {patch: *cm, type: strategic, only: *seen}
  - &pod {patch: *deploy, type: strategic, only: [spec.template.spec.containers.0.env, spec.template.spec.volumes]}
  - &refused {code: 500, or_4xx: true, quiet: true}
  - &map {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - &one {patch: "/api/v1/namespaces/$NS/configmaps/a?fieldManager=one", type: apply, body: *map, only: [data, metadata.finalizers, metadata.managedFields], sort: true}
  - &deploy-one {patch: "/apis/apps/v1/namespaces/$NS/deployments/a?fieldManager=one", type: apply, body: *web, only: [spec.template.spec.containers.0, metadata.managedFields], sort: true}

- name: a JSON patch counts negative positions from the end
  steps:
  - *configmap
  - {<<: *json, body: [{op: add, path: /metadata/finalizers/-1, value: x.io/c}]}
  - {<<: *json, body: [{op: remove, path: /metadata/finalizers/-2}]}
  - {<<: *json, body: [{op: replace, path: /metadata/finalizers/-1, value: x.io/d}]}
  - {<<: *json, body: [{op: test, path: /metadata/finalizers/-1, value: x.io/d}]}

- name: JSON patch operations that lack a part
  steps:
  - *configmap
  - {<<: *json, body: [{op: bogus, path: /data/k}], code: 422}
  - {<<: *json, body: [{op: remove}], code: 422}
  - {<<: *json, body: [1], code: 400}
  - {<<: *json, body: [{op: add, path: /data/novalue}]}
  - {<<: *json, body: [{op: copy, from: /data/absent, path: /data/copied}]}
  - {<<: *json, body: [{op: move, from: /data/absent, path: /data/moved}], code: 422}
  - {<<: *json, body: [{op: add, path: data, value: {}}], code: 422}
  - {<<: *json, body: [{op: test, path: /absent/deeper, value: null}], code: 422}
  - {<<: *json, body: [{op: add, path: "", value: *map}], code: 422}
  - {<<: *json, body: [{op: replace, path: "", value: *map}]}

- name: patches that are null or lists
  steps:
  - *configmap
  - {<<: *json, body: "null"}
  - {<<: *smp, body: "null"}
  - {patch: *cm, type: merge, body: [], code: 400}
  - {patch: *cm, type: merge, body: "1", code: 400}

- name: a directive on a field that is absent
  steps:
  - *configmap
  - {<<: *smp, body: {metadata: {labels: {$patch: replace, k: v}}}}
  - *deployment
  - {<<: *pod, body: {spec: {template: {spec: {volumes: [{name: gone, $patch: delete}, {name: v, emptyDir: {}, secret: null}]}}}}}

- name: malformed directives
  steps:
  - *configmap
  - {<<: [*refused, *smp], body: {data: {$patch: merge}}}
  - {<<: [*refused, *smp], body: {data: {$retainKeys: [k], other: v}}}
  - {<<: [*refused, *smp], body: {metadata: {$setElementOrder/finalizers: x}}}
  - {<<: [*refused, *smp], body: {metadata: {$setElementOrder/finalizers: [x.io/a], finalizers: [x.io/c]}}}
  - *deployment
  - {<<: [*refused, *pod], body: {spec: {template: {spec: {containers: [{image: x}]}}}}}

- name: where new list items go when others are deleted
  steps:
  - *deployment
  - {<<: *pod, body: {spec: {template: {spec: {containers: [{name: a, env: [{name: D}, {name: A, $patch: delete}]}]}}}}}
  - {<<: *pod, body: {spec: {template: {spec: {containers: [{name: a, $setElementOrder/env: [{name: E}, {name: F}], env: [{name: E}, {name: F}, {name: D, $patch: delete}]}]}}}}}
  - {<<: *pod, body: {spec: {template: {spec: {containers: [{name: a, $setElementOrder/env: [{name: G}], env: [{name: G}]}]}}}}}

- name: an empty list of managed fields
  steps:
  - *configmap
  - {patch: *cm, type: merge, body: {metadata: {managedFields: []}}, only: [metadata.managedFields]}

- name: managed fields that cannot be read are ignored
  steps:
  - *configmap
  - {patch: *cm, type: merge, body: {metadata: {managedFields: [{manager: x, operation: Bogus}]}}, only: [metadata.managedFields]}
  - patch: *cm
    type: merge
    body: {metadata: {managedFields: [{manager: x, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:ownerReferences": {'k:{ "uid": "<u>" }': {".": {}}}}, "z:new": {}}}]}}
    only: [metadata.managedFields]

- name: old update entries are folded together
  steps:
  - *configmap
  - {patch: "/api/v1/namespaces/$NS/configmaps/a?fieldManager=q$I", type: merge, body: '{"data":{"k$I":"v"}}', repeat: 10}
  - {get: *cm, only: [metadata.managedFields], sort: true}

- name: applying null and empty values
  steps:
  - {<<: *one, body: {<<: *map, data: {k: v}}}
  - {<<: *one, body: {<<: *map, data: null}}
  - {<<: *one, body: {<<: *map, data: {k: null}}}
  - {<<: *one, body: {<<: *map, data: {}, metadata: {name: a, finalizers: [], creationTimestamp: null}}}

- name: a struct goes with its last field even if it is still applied
  steps:
  - {<<: *deploy-one, edit: {spec.template.spec.containers.0.securityContext: {runAsUser: 1}}, quiet: true}
  - {<<: *deploy-one, edit: {spec.template.spec.containers.0.securityContext: {}}}
  - *deploy-one

- name: repeated keys in a live list are owned as one and replaced by an apply
  steps:
  - {<<: *deployment, edit: {spec.template.spec.containers.0.env: [{name: A, value: "1"}, {name: B}, {name: A, value: "2"}]}, quiet: false, only: [metadata.managedFields]}
  - {<<: *deploy-one, edit: {spec.template.spec.containers.0.env: [{name: C}]}}
  - {<<: *deploy-one, edit: {spec.template.spec.containers.0.env: [{name: A}]}, code: 409, only: [details.causes]}
  - {<<: *deploy-one, patch: "/apis/apps/v1/namespaces/$NS/deployments/a?fieldManager=one&force=true", edit: {spec.template.spec.containers.0.env: [{name: A}]}}

- name: an applied list item may leave out a key
  steps:
  - {<<: *deploy-one, edit: {spec.template.spec.containers.0.ports: [{name: p}]}, code: 422}
  - {<<: [*deploy-one], edit: {spec.template.spec.imagePullSecrets: [{}]}}
  - {<<: *deploy-one, edit: {spec.template.spec.containers.0.volumeMounts: [{name: p}]}, code: 422}
  - {<<: [*refused, *deploy-one], edit: {spec.replicas: "1"}}
