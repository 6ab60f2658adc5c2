# Custom resources where schemas, subresources, versions and apply meet.
- paths:
  - &definition /apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.$NS.example.com
  - &widgets /apis/$NS.example.com/v1/namespaces/$NS/widgets
  - &a /apis/$NS.example.com/v1/namespaces/$NS/widgets/a
  - &spec spec.versions.0.schema.openAPIV3Schema.properties.spec
  schemas:
  - &str {type: string}
  - &int {type: integer}
  - &any {type: object, x-kubernetes-preserve-unknown-fields: true}
  bodies:
  - &v1 {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: *any, status: *any}}}}
  - &v2 {<<: *v1, name: v2, storage: false}
  - &crd
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.$NS.example.com}
    spec: {group: $NS.example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [*v1]}
  - &widget {apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}}
  steps:
  - &define {post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions, body: *crd, quiet: true}
  - &served {get: *widgets, settle: 0.6, quiet: true}
  - &create {post: *widgets, body: *widget, only: [spec, status, details.causes]}
  - &try {<<: *create, post: "/apis/$NS.example.com/v1/namespaces/$NS/widgets?dryRun=All"}
  - &merge {patch: *a, type: merge, only: [spec, status, details.causes]}
  - &apply {patch: "/apis/$NS.example.com/v1/namespaces/$NS/widgets/a?fieldManager=one", type: apply, body: *widget, only: [spec, status, metadata.generation, metadata.managedFields, details.causes]}
  - &other {<<: *apply, patch: "/apis/$NS.example.com/v1/namespaces/$NS/widgets/a?fieldManager=two"}

- name: applying to fields without a schema
  steps:
  - *define
  - *served
  - {<<: *apply, edit: {spec: {m: {a: 1}, l: [{name: a}], e: {}, s: x}}}
  - {<<: *other, edit: {spec: {m: {b: 1}, e: {a: 1}}}}
  - {<<: *other, edit: {spec: {s: {a: 1}}}, code: 409}
  - {<<: *apply, edit: {spec: {m: text}}, code: 409}
  - *apply
- name: applying list items whose keys are numbers or defaulted
  steps:
  - {<<: *define, edit: {*spec : {type: object, properties: {l: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k, p], items: {type: object, required: [k], properties: {k: *int, p: {type: string, default: tcp}, v: {type: string, default: d}}}}, s: {type: array, x-kubernetes-list-type: set, items: {type: object, x-kubernetes-map-type: atomic, properties: {a: *int}}}}}}}
  - *served
  - {<<: *apply, edit: {spec.l: [{k: 1}, {k: 1, p: udp}]}}
  - {<<: *other, edit: {spec.l: [{k: 2}, {k: 1, p: tcp, v: mine}]}}
  - {<<: *apply, edit: {spec.l: [{k: 1, p: udp}]}}
  - {<<: *other, edit: {spec.l: []}}
  - {<<: *other, edit: {spec.l: [{v: x}]}, code: 500, or_4xx: true, quiet: true}
  - {<<: *try, edit: {metadata.name: b, spec.s: [{a: 1}, {a: 1}]}, code: 422}
- name: applying a null, and letting go of a defaulted struct
  steps:
  - {<<: *define, edit: {*spec : {type: object, default: {}, properties: {v: {type: string, nullable: true, default: d}, o: {type: object, nullable: true, properties: {a: {type: integer, default: 1}, b: *int}}}}}}
  - *served
  - {<<: *apply, body: {<<: *widget, spec: {v: null, o: {b: 2}}}}
  - {<<: *apply, body: {<<: *widget, spec: {o: null}}}
  - {<<: *apply, edit: {spec.o: {}}}
  - *apply
- name: appliers of different versions without conversion
  steps:
  - {<<: *define, edit: {spec.versions: [*v1, *v2]}}
  - *served
  - {<<: *apply, edit: {spec: {a: 1, b: 1}}}
  - &in2 {<<: *other, patch: "/apis/$NS.example.com/v2/namespaces/$NS/widgets/a?fieldManager=two", edit: {apiVersion: $NS.example.com/v2, spec.a: 2}, code: 409}
  - {<<: *in2, patch: "/apis/$NS.example.com/v2/namespaces/$NS/widgets/a?fieldManager=one", code: 200}
  - {patch: /apis/$NS.example.com/v2/namespaces/$NS/widgets/a, type: merge, body: {spec: {c: 1}}, quiet: true}
  - {<<: *merge, body: {spec: {d: 1}}, only: [metadata.managedFields, metadata.generation]}
  - {<<: *in2, edit: {}, code: 400}
- name: a status with defaults and required fields
  steps:
  - {<<: *define, edit: {spec.versions.0.subresources.status: {}, spec.versions.0.schema.openAPIV3Schema.properties.status: {type: object, default: {phase: new}, required: [phase], properties: {phase: *str, n: {type: integer, default: 1}}}}}
  - *served
  - {<<: *create, edit: {status.phase: mine}}
  - &status {patch: /apis/$NS.example.com/v1/namespaces/$NS/widgets/a/status, type: merge, body: {status: {phase: null}}, only: [status, metadata.generation, metadata.managedFields, details.causes], code: 422}
  - {<<: *status, body: {status: {phase: done, extra: 1}}, code: 200}
  - {<<: *status, body: {status: null}, code: 200}
  - {<<: *apply, edit: {status.phase: 5}, code: 500, or_4xx: true, quiet: true}
  - {<<: *apply, edit: {status.phase: applied}}
- name: a scale with missing and odd values
  steps:
  - {<<: *define, edit: {spec.versions.0.subresources.scale: {specReplicasPath: .spec.a.n, statusReplicasPath: .status.n, labelSelectorPath: .status.s}}}
  - *served
  - *create
  - &scale {patch: /apis/$NS.example.com/v1/namespaces/$NS/widgets/a/scale, type: merge, body: {spec: {replicas: 2}}, only: [spec, status, details.causes]}
  - {<<: *scale, body: {spec: {replicas: 0}}}
  - {<<: *scale, body: {spec: {replicas: -1}}, code: 422}
  - {<<: *scale, type: strategic, code: 415}
  - {<<: *scale, type: json, body: [{op: add, path: /spec/replicas, value: 3}]}
  - {get: *a, only: [spec, metadata.generation], code: 200}
- name: rules on the name and metadata of an object
  steps:
  - {<<: *define, edit: {spec.versions.0.schema.openAPIV3Schema.properties.metadata: {type: object, properties: {name: {type: string, maxLength: 7}}}, spec.versions.0.schema.openAPIV3Schema.x-kubernetes-validations: [{rule: "self.metadata.name.startsWith('a') && self.kind == 'Widget'"}]}}
  - *served
  - {<<: *try, edit: {metadata: {generateName: ab}}}
  - {<<: *try, edit: {metadata: {generateName: abc}}, code: 422}
  - {<<: *try, edit: {metadata.name: b}, code: 422}
  - {<<: *try, edit: {metadata: {}}, code: 422}
  - {<<: *try, edit: {metadata.extra: 1, metadata.finalizers: [bare]}}
  - {<<: *try, edit: {metadata.labels.a: 1}, code: 400}
- name: deleting custom objects, one and all
  steps:
  - *define
  - *served
  - *create
  - {delete: "/apis/$NS.example.com/v1/namespaces/$NS/widgets/a?dryRun=All"}
  - {delete: "/apis/$NS.example.com/v1/namespaces/$NS/widgets/a?dryRun=All&propagationPolicy=Foreground&gracePeriodSeconds=30"}
  - {put: /apis/$NS.example.com/v1/namespaces/$NS/widgets/b, body: *widget, edit: {metadata.name: b}, code: 404}
  - {get: *widgets, accept: application/vnd.kubernetes.protobuf, quiet: true, code: 406}
  - {delete: *widgets}
  - {get: *widgets}
