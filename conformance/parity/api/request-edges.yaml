# Options, bodies and paths that clients seldom send.
- anchors:
  - &maps /api/v1/namespaces/$NS/configmaps
  - &a /api/v1/namespaces/$NS/configmaps/a
  - &create {post: *maps, body: {metadata: {name: a, labels: {n: "5"}}, data: {k: v}}, only: [metadata, data, details]}
  - &made {<<: *create, quiet: true}
  - &names {only: [items.*.metadata.name, reason, details]}
  - &apply {patch: "/api/v1/namespaces/$NS/configmaps/a?fieldManager=one", type: apply, body: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}}
  - &deployment {patch: "/apis/apps/v1/namespaces/$NS/deployments/a?fieldManager=one", type: apply, only: [spec.strategy, spec.replicas, spec.template.spec.volumes, metadata.generation, metadata.managedFields, details],
                 body: {apiVersion: apps/v1, kind: Deployment, metadata: {name: a},
                        spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}}
  - &scale {patch: "/apis/apps/v1/namespaces/$NS/deployments/a/scale?fieldManager=two", type: apply, body: {apiVersion: autoscaling/v1, kind: Scale, metadata: {name: a}, spec: {replicas: 4}}}
  - &owners {get: /apis/apps/v1/namespaces/$NS/deployments/a, only: [spec.replicas, metadata.managedFields]}
  - &hpa {patch: "/apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a?fieldManager=one", type: apply, only: [spec, metadata.managedFields, details],
          body: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}}

- name: selectors at the edge of their grammar
  steps:
  - *made
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?labelSelector=n%3E4,n%3C6"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?labelSelector=n%20notin%20(,)"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?labelSelector=n%20in%20()"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?labelSelector=n,", code: 400}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?labelSelector=!in,n!%3D"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?fieldSelector=metadata.name%3D%3Da,,"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?fieldSelector=metadata.name%3Da,metadata.name%3Db"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?fieldSelector=metadata.name%3Da%2Fb"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?fieldSelector=metadata.namespace%3Ddefault"}
- name: options with odd values
  steps:
  - *made
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?limit=-1"}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?limit=", code: 400}
  - {<<: *names, delete: "/api/v1/namespaces/$NS/configmaps/a?dryRun=All&gracePeriodSeconds=", code: 400}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?timeoutSeconds=", code: 400}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?watch=0&timeoutSeconds=x", code: 400}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?timeout=x", code: 400}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?sendInitialEvents=true", code: 422}
  - {<<: *names, get: "/api/v1/namespaces/$NS/configmaps?resourceVersionMatch=Exact&resourceVersion=0", code: 422}
  - {<<: *names, delete: "/api/v1/namespaces/$NS/configmaps?dryRun=All&limit=1"}
  - {<<: *names, delete: "/api/v1/namespaces/$NS/configmaps/a?dryRun=All&orphanDependents=true&propagationPolicy=Orphan", code: 422}
  - {<<: *names, delete: "/api/v1/namespaces/$NS/configmaps/a?dryRun=All&gracePeriodSeconds=-1"}
  - {<<: *names, delete: "/api/v1/namespaces/$NS/configmaps/a?dryRun=All&uid=other", code: 409}
  - {<<: *names, delete: *a, body: {kind: DeleteOptions, apiVersion: apps/v1, dryRun: [All], orphanDependents: false}}
- name: metadata that a create should not carry
  steps:
  - {<<: *create, edit: {metadata.resourceVersion: "5"}, or_4xx: true, quiet: true, code: 500}
  - {<<: *create, edit: {metadata.name: b, metadata.resourceVersion: "0", metadata.selfLink: /x, metadata.generation: 7, metadata.deletionGracePeriodSeconds: 3}}
  - {<<: *create, edit: {metadata.name: c, metadata.generateName: "BAD_"}, code: 422}
  - {<<: *create, edit: {metadata.name: d, metadata.finalizers: [orphan, foregroundDeletion]}, code: 422}
  - {<<: *create, edit: {metadata.name: e, metadata.ownerReferences: [{apiVersion: v1, kind: Event, name: a, uid: u}]}, code: 422}
  - {<<: *create, body: '{"metadata": {"name": "f", "labels": {"a": null}}, "data": {"k": null}}'}
  - {<<: *create, body: '{"Metadata": {"name": "g"}}', code: 422}
  - {<<: *create, body: '{"metadata": {"name": "h", "creationTimestamp": ""}}', code: 400}
  - {<<: *create, body: '{"metadata": {"name": "i"}} {}', code: 400}
  - {<<: *create, body: '{"metadata": {"name": "j", "generation": 1.0}}', code: 400}
- name: patches that reach for the identity
  steps:
  - *made
  - &merge {patch: *a, type: merge, body: {metadata: {name: b}}, only: [kind, reason, metadata.uid, metadata.namespace, details.causes], code: 400}
  - {<<: *merge, body: {metadata: {namespace: null, uid: null, creationTimestamp: null}}, code: 200}
  - {<<: *merge, body: {metadata: {uid: other}}, code: 422}
  - {<<: *merge, body: {metadata: null}, code: 400}
  - {<<: *merge, body: {metadata: {deletionTimestamp: "2020-01-01T00:00:00Z"}}, code: 422}
  - {<<: *merge, body: {metadata: {resourceVersion: x}}, or_4xx: true, quiet: true, code: 500}
  - {<<: *merge, body: {data: {k: 1}}, code: 422}
- name: an applied body with server-set metadata
  steps:
  - {<<: *apply, edit: {metadata.creationTimestamp: "2020-01-01T00:00:00Z", metadata.generation: 3, metadata.generateName: x-}}
  - {<<: *apply, edit: {metadata.managedFields: [{manager: a}]}, code: 400}
  - {<<: *apply, edit: {metadata.namespace: default}, code: 400}
  - {<<: *apply, edit: {metadata.name: null}}
  - {<<: *apply, edit: {metadata.labels: {}, metadata.finalizers: []}}
  - {<<: *apply, body: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {k: one, k: two}\n"}
  - {<<: *apply, body: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {k: yes}\n", or_4xx: true, quiet: true, code: 500}
  - {<<: *apply, body: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {1: a, on: b}\n---\nkind: Other\n"}
- name: applying a Secret's stringData
  steps:
  - &secret {<<: *apply, patch: "/api/v1/namespaces/$NS/secrets/a?fieldManager=one", edit: {kind: Secret, data: null, stringData: {a: b, c: d}}}
  - {<<: *secret, edit: {kind: Secret, data: null, stringData: {a: e}}}
  - {<<: *secret, patch: "/api/v1/namespaces/$NS/secrets/a?fieldManager=two", edit: {kind: Secret, data: {a: eA==}}}
- name: an applier changes a union
  steps:
  - {<<: *deployment, edit: {spec.template.spec.volumes: [{name: v}]}}
  - {<<: *deployment, edit: {spec.strategy.type: Recreate}, code: 422}
  - {<<: *deployment, edit: {spec.template.spec.volumes: [{name: v, configMap: {name: a}}]}, code: 422}
  - {<<: *deployment, edit: {status.replicas: 3}}
- name: applying to the scale
  steps:
  - {<<: *deployment, edit: {spec.replicas: 2}}
  - {<<: *scale, code: 409}
  - {<<: *scale, edit: {spec.replicas: 2}}
  - *owners
  - *deployment
- name: appliers of two versions of an autoscaler
  steps:
  - *hpa
  - &v2 {<<: *hpa, patch: "/apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a?fieldManager=two", edit: {apiVersion: autoscaling/v2, spec.maxReplicas: 3}, code: 409}
  - {<<: *v2, edit: {apiVersion: autoscaling/v2, spec.minReplicas: 2}, code: 200}
  - {<<: *v2, patch: "/apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a?fieldManager=one", edit: {apiVersion: autoscaling/v2}, code: 200}
- name: an apply removes the last finalizer of a deleted object
  steps:
  - {<<: *apply, edit: {metadata.finalizers: [example.com/hold]}}
  - {delete: *a}
  - *apply
  - {get: *a, code: 404}
- name: verbs that a path does not have
  steps:
  - *made
  - {post: *a, body: {}, code: 405}
  - {put: *maps, body: {}, code: 405}
  - {patch: *maps, type: merge, body: {}, code: 405}
  - {post: /api/v1/configmaps, body: {metadata: {name: a, namespace: $NS}}, code: 405}
  - {delete: /api/v1/configmaps, code: 405}
  - {get: /api/v1/configmaps/a, code: 404}
  - {get: /api/v1/namespaces/$NS/nodes, code: 404}
  - {delete: "/api/v1/namespaces?labelSelector=a%3Db", code: 405}
  - {get: /api/v1/namespaces/$NS/configmaps/a/status, code: 404}
  - {get: /api/v1/namespaces/$NS/configmaps/a%25b, code: 400}

- name: strict validation lists a built-in object's faults in the order of its JSON
  steps:
  - post: &strict-maps /api/v1/namespaces/$NS/configmaps?fieldValidation=Strict
    body: '{"zz": 1, "metadata": {"name": "a", "y": 1, "name": "a"}, "data": {"k": "1", "k": "2", "k": "3"}, "aa": {"b": 1, "b": 2}, "aa": 2}'
    code: 400
    says: ['error: unknown field "zz", unknown field "metadata.y", duplicate field "metadata.name", duplicate field "data.k", unknown field "aa"']

- name: a key that is repeated in YAML is named by the line of its value
  steps:
  - post: *strict-maps
    type: application/yaml
    body: "zz: 1\nmetadata:\n  name: a\n  name: a\ndata:\n  k: a\n  k:\n    b\naa: 1\n"
    code: 400
    says: ['errors:\n  line 4: key "name" already set in map\n  line 8: key "k" already set in map, unknown field "aa", unknown field "zz"']
  - patch: /api/v1/namespaces/$NS/configmaps/a?fieldValidation=Strict&fieldManager=m
    type: apply
    body: "{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n\"metadata\": {\"name\": \"a\", \"name\": \"a\"}}"
    code: 400
    says: ['line 2: key "name" already set in map']

- name: only what can be read has a table
  steps:
  - post: &own-review /apis/authorization.k8s.io/v1/selfsubjectaccessreviews
    accept: &table-only application/json;as=Table;v=v1;g=meta.k8s.io
    body: &about-pods {spec: {resourceAttributes: {verb: get, resource: pods}}}
    code: 406
  - {post: *own-review, accept: "application/json;as=Table;v=v1;g=meta.k8s.io,application/json", body: *about-pods, only: [kind]}
  - {post: /api/v1/namespaces/$NS/serviceaccounts/default/token, accept: *table-only, body: {spec: {}}, code: 406}
  - {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}, quiet: true}
  - {get: /api/v1/namespaces/$NS/pods/p/status, accept: *table-only, only: [kind]}
  - {get: /api/v1/namespaces/$NS/pods/p/ephemeralcontainers, accept: *table-only, code: 406}
