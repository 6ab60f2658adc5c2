# Corners of CustomResourceDefinitions: which field each mistake is reported on, and the edges of each keyword.
- paths:
  - &definition /apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.$NS.example.com
  - &widgets /apis/$NS.example.com/v1/namespaces/$NS/widgets
  - &a /apis/$NS.example.com/v1/namespaces/$NS/widgets/a
  - &root spec.versions.0.schema.openAPIV3Schema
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
  - &good {post: "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All", body: *crd, quiet: true}
  - &bad {<<: *good, quiet: false, code: 422, only: [details.causes]}
  - &served {get: *widgets, settle: 0.6, quiet: true}
  - &create {post: *widgets, body: *widget, only: [spec]}
  - &try {<<: *create, post: "/apis/$NS.example.com/v1/namespaces/$NS/widgets?dryRun=All"}
  - &invalid {post: *widgets, body: *widget, code: 422, only: [details.causes]}
  - &merge {patch: *a, type: merge, only: [spec]}
  - &refused {patch: *a, type: merge, code: 422, only: [details.causes]}
  - &respec {patch: *definition, type: json, quiet: true}

- name: mistakes in names and versions
  steps:
  - {<<: *bad, edit: {spec: {}}}
  - {<<: *bad, edit: {spec.names: {plural: widgets, singular: A, kind: a_b, listKind: a_b, shortNames: [A], categories: [A]}}}
  - {<<: *bad, edit: {spec.group: A_b.c, spec.versions.0.name: "1"}}
  - {<<: *bad, edit: {spec.versions: [*v2]}}
  - {<<: *bad, edit: {spec.versions: [*v1, {<<: *v1}]}}
  - {<<: *bad, edit: {spec.versions: [*v1, {<<: *v2, name: V_2, schema: null}]}}
  - {<<: *bad, edit: {spec.versions.0.schema: {}}}
  - {<<: *bad, edit: {spec.versions.0.deprecationWarning: gone}}
  - {<<: *bad, edit: {spec.versions.0.deprecated: true, spec.versions.0.deprecationWarning: "a\nb"}}
  - {<<: *bad, edit: {spec.preserveUnknownFields: true, *spec : {type: string, default: a}}}
  - {<<: *bad, edit: {metadata: {name: widgets.$NS.k8s.io, annotations: {api-approved.kubernetes.io: nope}}, spec.group: $NS.k8s.io}}
  - {<<: *bad, edit: {metadata.name: widgets.$NS.kubernetes.io, spec.group: $NS.kubernetes.io}}

- name: mistakes in conversion
  steps:
  - {<<: *bad, edit: {spec.conversion: {}}}
  - {<<: *bad, edit: {spec.conversion: {strategy: Other}}}
  - {<<: *bad, edit: {spec.conversion: {strategy: Webhook}}}
  - {<<: *bad, edit: {spec.conversion: {strategy: None, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://a"}}}}}
  - {<<: *bad, edit: {spec.conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v9, v9, V], clientConfig: {}}}}}
  - {<<: *bad, edit: {spec.conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "http://a?b"}}}}}
  - {<<: *bad, edit: {spec.conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {path: a, port: 0}}}}}}
  - {<<: *good, quiet: false, only: [spec.conversion], edit: {spec.conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {name: a, namespace: b}}}}}}

- name: mistakes in subresources, columns and selectable fields
  steps:
  - {<<: *bad, edit: {spec.versions.0.subresources: {scale: {}}}}
  - {<<: *bad, edit: {spec.versions: [*v1, {<<: *v2, subresources: {scale: {specReplicasPath: spec.a, statusReplicasPath: .spec.a, labelSelectorPath: .metadata.a}}}]}}
  - {<<: *bad, edit: {spec.versions.0.additionalPrinterColumns: [{}, {name: a, type: b, format: c, jsonPath: d}]}}
  - {<<: *bad, edit: {spec.versions: [*v1, {<<: *v2, additionalPrinterColumns: [{name: a, type: string}]}]}}
  - {<<: *good, edit: {spec.versions.0.additionalPrinterColumns: [{name: a, type: string, jsonPath: ".a["}]}}
  - <<: *bad
    edit:
      *spec : {type: object, properties: {s: *str, f: {type: number}, m: {type: object, additionalProperties: *str}}}
      spec.versions.0.selectableFields: [{jsonPath: ""}, {jsonPath: .spec.absent}, {jsonPath: .spec.f}, {jsonPath: .spec.s}, {jsonPath: .spec.s}, {jsonPath: .metadata.name}, {jsonPath: ".spec['s']"}, {jsonPath: .spec.m.k}, {jsonPath: spec.s}]
  - {<<: *bad, edit: {spec.versions.0.subresources: {status: {}}, *root : {type: object, anyOf: [{required: [spec]}]}}}

- name: mistakes in keywords
  steps:
  - {<<: *bad, edit: {*root : {}}}
  - {<<: *bad, edit: {*root : {type: string, nullable: true}}}
  - {<<: *bad, edit: {*root : {type: object, additionalProperties: *str}}}
  - {<<: *bad, edit: {spec.versions: [*v1, {<<: *v2, schema: {openAPIV3Schema: {type: object, properties: {a: {type: bogus}}}}}]}}
  - {<<: *bad, edit: {*spec : {type: "null", id: a, $schema: b, $ref: c, definitions: {a: *str}, dependencies: {a: [b]}, patternProperties: {a: *str}, additionalItems: true}}}
  - {<<: *bad, edit: {*spec : {type: array, items: [*str], uniqueItems: true}}}
  - {<<: *bad, edit: {*spec : {type: object, x-kubernetes-preserve-unknown-fields: false}}}
  - {<<: *bad, edit: {*spec : {type: object, properties: {a: *str}, additionalProperties: false}}}
  - {<<: *good, edit: {*spec : {type: object, properties: {a: *str}, additionalProperties: true}}}
  - {<<: *good, edit: {*spec : {type: object, additionalProperties: false}}}
  - {<<: *bad, edit: {*spec : {type: string, x-kubernetes-list-type: bag, x-kubernetes-map-type: bag}}}
  - {<<: *bad, edit: {*spec : {x-kubernetes-preserve-unknown-fields: true, x-kubernetes-list-type: set, x-kubernetes-map-type: atomic}}}
  - {<<: *bad, edit: {*spec : {type: array, items: *str, x-kubernetes-list-map-keys: [a]}}}
  - {<<: *bad, edit: {*spec : {type: array, items: *str, x-kubernetes-list-map-keys: [a], x-kubernetes-list-type: set}}}
  - {<<: *bad, edit: {*spec : {type: array, items: *str, x-kubernetes-list-map-keys: [a], x-kubernetes-list-type: map}}}
  - {<<: *bad, edit: {*spec : {type: array, x-kubernetes-list-map-keys: [a], x-kubernetes-list-type: map}}}
  - {<<: *bad, edit: {*spec : {type: array, x-kubernetes-list-type: set, items: {type: object, nullable: true}}}}
  - {<<: *bad, edit: {*spec : {type: array, x-kubernetes-list-type: set, items: {type: array, x-kubernetes-list-type: set, items: *str}}}}
  - {<<: *bad, edit: {*spec : {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a, a, b, c], items: {type: object, required: [b], properties: {a: *any, b: {type: string, nullable: true}}}}}}
  - {<<: *bad, edit: {*spec : {type: object, additionalProperties: {type: string, pattern: "(?=a)"}}}}
  - {<<: *good, edit: {*spec : {type: string, pattern: '^[[:alpha:][\]\w-.&&~~]{,3}a{ \Q.*\E\pL\<\/\z'}}}
  - {<<: *bad, edit: {*spec : {type: string, pattern: "a{1001}"}}}
  - {<<: *good, quiet: false, only: [kind], edit: {*spec : {type: string, format: made-up}}}
  - {<<: *good, quiet: false, only: [kind], edit: {*spec : {type: integer, format: int32}}}
  - {<<: *good, quiet: false, only: [kind], edit: {*spec : {type: integer, format: uint32}}}
  - {<<: *good, quiet: false, only: [kind], edit: {*spec : {type: string, format: int32}}}
  - {<<: *good, quiet: false, only: [kind], edit: {*spec : {type: string, format: k8s-short-name}}}

- name: mistakes in structure
  steps:
  - {<<: *bad, edit: {*spec : {type: object, properties: {a: {}, b: {type: array, items: {}}, c: {type: object, additionalProperties: {}}, d: {type: array}}}}}
  - {<<: *bad, edit: {*spec : {type: object, allOf: [{type: object, description: d, title: t, nullable: true, default: {}, additionalProperties: *str, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-map-type: atomic}]}}}
  - {<<: *bad, edit: {*spec : {type: object, not: {properties: {a: {x-kubernetes-int-or-string: true, x-kubernetes-embedded-resource: true}}, items: {type: string}}}}}
  - {<<: *good, edit: {*spec : {type: object, oneOf: [{properties: {absent: {minimum: 1}}}]}}}
  - {<<: *bad, edit: {*root : {type: object, properties: {a: {type: object}}, oneOf: [{properties: {absent: {minimum: 1}, a: {properties: {b: {}}}, metadata: {}}, items: {}}]}}}
  - {<<: *good, edit: {*spec : {x-kubernetes-int-or-string: true, allOf: [{anyOf: [*int, *str]}, {minimum: 1}]}}}
  - {<<: *bad, edit: {*spec : {x-kubernetes-int-or-string: true, anyOf: [*str, *int]}}}
  - {<<: *bad, edit: {*spec : {x-kubernetes-int-or-string: true, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-embedded-resource: true}}}
  - {<<: *good, edit: {*spec : {x-kubernetes-int-or-string: true, type: string}}}
  - {<<: *bad, edit: {*spec : {type: object, x-kubernetes-embedded-resource: true, additionalProperties: *str}}}
  - {<<: *bad, edit: {*spec : {type: object, x-kubernetes-embedded-resource: true, properties: {kind: *int, apiVersion: *int, metadata: *str}}}}
  - {<<: *good, edit: {*root : {type: object, properties: {metadata: {type: object, properties: {name: {type: string, maxLength: 3}, generateName: *str}}}}}}
  - {<<: *bad, edit: {*root : {type: object, properties: {metadata: {type: object, required: [name]}}}}}
  - {<<: *bad, edit: {*root : {type: object, properties: {metadata: {type: object, description: d}}}}}
  - {<<: *bad, edit: {*root : {type: object, properties: {kind: {type: string, default: A}, metadata: {type: object, properties: {name: {type: string, default: a}}}}}}}
  - {<<: *good, edit: {*root : {x-kubernetes-preserve-unknown-fields: true}}}

- name: mistakes in defaults
  steps:
  - {<<: *bad, edit: {*spec : {type: object, required: [b], properties: {a: {type: integer, maximum: 1}, b: *str}, default: {a: 2}}}}
  - {<<: *bad, edit: {*spec : {type: array, items: {type: string, enum: [a], default: b}, default: [1]}}}
  - {<<: *bad, edit: {*spec : {type: object, required: [a], properties: {a: {type: integer, default: 1}}, default: {}}}}
  - {<<: *bad, edit: {*spec : {type: object, default: {a: 1}}}}
  - {<<: *good, edit: {*spec : {type: object, additionalProperties: {type: string, default: 1}}}}
  - {<<: *good, edit: {*spec : {type: array, x-kubernetes-list-type: set, items: *str, default: [a, a]}}}
  - {<<: *bad, edit: {*spec : {<<: *any, x-kubernetes-embedded-resource: true, default: {metadata: {name: a/b}}}}}

- name: a schema is stored in its canonical form
  steps:
  - <<: *good
    quiet: false
    only: [spec.versions, status]
    body: '{"metadata":{"name":"widgets.$NS.example.com"},"status":{"storedVersions":["x"]},"spec":{"group":"$NS.example.com","scope":"Cluster","names":{"plural":"widgets","kind":"Widget"},"versions":[{"name":"v1","served":true,"storage":true,"subresources":{},"schema":{"openAPIV3Schema":{"type":"object","properties":{"l":{"type":"array","items":{"type":"number","maximum":1.0,"minimum":0.5,"nullable":false,"required":[],"description":"","default":null,"enum":[1.0,null]}},"m":{"type":"object","additionalProperties":{"type":"object","properties":{}}}}}}}]}}'

- name: what counts as an integer
  steps:
  - {<<: *define, edit: {*spec : {type: object, properties: {i: *int, i32: {type: integer, format: int32}, i64: {type: integer, format: int64}, f: {type: number, format: float}, m: {type: number, multipleOf: 0.1}, e: {type: integer, enum: [1]}, ios: {x-kubernetes-int-or-string: true}}}}}
  - *served
  - {<<: *try, body: '{"apiVersion":"$NS.example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"i":1.0,"i32":2e0,"m":0.3,"e":1.0,"f":2.0}}'}
  - {<<: *invalid, edit: {spec: {i: 1.5}}}
  - {<<: *try, edit: {spec: {i32: 2147483648}}}
  - {<<: *invalid, edit: {spec: {i64: 9223372036854775808}}}
  - {<<: *invalid, edit: {spec: {i32: x, m: 0.25}}}
  - {<<: *invalid, edit: {spec: {ios: true, e: x}}}

- name: where the failures of allOf, anyOf, oneOf and not are reported
  steps:
  - <<: *define
    edit:
      *spec :
        type: object
        properties:
          all: {type: integer, allOf: [{minimum: 1}, {maximum: 5}]}
          any: {type: string, anyOf: [{pattern: ^a}, {maxLength: 1}]}
          one: {type: object, properties: {a: *str, b: *str}, oneOf: [{required: [a]}, {required: [b]}]}
          user: {type: string, not: {enum: [root]}}
          both: {type: string, minLength: 3, pattern: ^a, enum: [abc], format: ipv4}
          maybe: {type: string, nullable: true, enum: [a]}
          closed: {type: object, additionalProperties: false}
          open: {type: object, additionalProperties: true}
          ios: {x-kubernetes-int-or-string: true, anyOf: [*int, *str]}
          small: {type: object, maxProperties: 1, required: [c], properties: {a: *int, b: *int, c: *int}}
  - *served
  - {<<: *invalid, edit: {spec: {all: 6}}}
  - {<<: *invalid, edit: {spec: {any: mmm}}}
  - {<<: *invalid, edit: {spec: {one: {}}}}
  - {<<: *invalid, edit: {spec: {one: {a: x, b: x}}}}
  - {<<: *invalid, edit: {spec: {user: root}}}
  - {<<: *invalid, edit: {spec: {both: b}}}
  - {<<: *invalid, edit: {spec: {maybe: null}}}
  - {<<: *invalid, edit: {spec: {closed: {a: 1}}}}
  - {<<: *try, edit: {spec: {open: {a: 1, b: {c: 1}, d: null}}}}
  - {<<: *invalid, edit: {spec: {ios: true}}}
  - {<<: *invalid, edit: {spec: {small: {a: x, b: 1}}}}

- name: the edges of string formats
  steps:
  - <<: *define
    edit:
      *spec :
        type: object
        properties:
          date-time: {type: array, items: {type: string, format: date-time}}
          date: {type: array, items: {type: string, format: date}}
          duration: {type: array, items: {type: string, format: duration}}
          byte: {type: array, items: {type: string, format: byte}}
          uuid: {type: array, items: {type: string, format: uuid}}
          uuid4: {type: array, items: {type: string, format: uuid4}}
          ipv4: {type: array, items: {type: string, format: ipv4}}
          ipv6: {type: array, items: {type: string, format: ipv6}}
          cidr: {type: array, items: {type: string, format: cidr}}
          mac: {type: array, items: {type: string, format: mac}}
          hostname: {type: array, items: {type: string, format: hostname}}
          uri: {type: array, items: {type: string, format: uri}}
          email: {type: array, items: {type: string, format: email}}
          hexcolor: {type: array, items: {type: string, format: hexcolor}}
          rgbcolor: {type: array, items: {type: string, format: rgbcolor}}
          isbn: {type: array, items: {type: string, format: isbn}}
          creditcard: {type: array, items: {type: string, format: creditcard}}
          ssn: {type: array, items: {type: string, format: ssn}}
          bsonobjectid: {type: array, items: {type: string, format: bsonobjectid}}
          k8s-short-name: {type: array, items: {type: string, format: k8s-short-name}}
          k8s-long-name: {type: array, items: {type: string, format: k8s-long-name}}
          password: {type: array, items: {type: string, format: password}}
  - *served
  - <<: *invalid
    edit:
      spec:
        date-time: ["2020-01-02t03:04:05z", "2020-01-02T03:04:05", "2020-01-02T24:00:00Z", "2020-01-02T03:04:60Z", "2020-01-02T03:04:05,5+99:99", ""]
        date: ["2020-02-30", "2020-1-2"]
        duration: ["0", "1", "1.5h", "3 days", "2w", "-1s", "1 parsec", "P1D", ""]
        byte: ["", "aGk", "aGk=\n", "a-_="]
        uuid: ["123E4567E89B12D3A456426614174000", "123e4567"]
        uuid4: ["123e4567-e89b-12d3-a456-426614174000", "123e4567-e89b-42d3-c456-426614174000"]
        ipv4: ["01.2.3.4", "::ffff:1.2.3.4", "::1"]
        ipv6: ["::ffff:1.2.3.4", "fe80::1%eth0", "00001::"]
        cidr: ["010.0.0.1/8", "::/129", "fd00::1/64"]
        mac: ["00:11:22:33:44:55", "00-11-22-33-44-55-66-77", "0011.2233.4455", "001122334455"]
        hostname: ["a", "a-b", "ab-c", "a.b", "1.2.3.4", "A.example.com.", "a_b.com", "é.example", "-a.com", "a-.com"]
        uri: ["/path", "a:b", "relative", "http://a b/", "http://a/%zz", "http://a/b c", "*"]
        email: ["A <a@b>", "a@b", "a b@c", "a@"]
        hexcolor: ["#fff", "ffffff", "#ffff"]
        rgbcolor: ["rgb(0, 10,255)", "rgb(0,0,256)"]
        isbn: ["0-306-40615-2", "9780306406157", "0306406153"]
        creditcard: ["4111 1111 1111 1111", "4111111111111112"]
        ssn: ["123-45-6789", "123456789"]
        bsonobjectid: ["507f1f77bcf86cd799439011", "5"]
        k8s-short-name: ["a-1", "a.b"]
        k8s-long-name: ["a.b", "A"]
        password: [""]

- name: what ratcheting spares
  steps:
  - *define
  - *served
  - {<<: *create, edit: {spec: {o: {a: 1}, l: [{"n": 9}], set: [x, x], one: {a: 1, b: 1}, free: 1}}}
  - <<: *respec
    body:
    - op: replace
      path: /spec/versions/0/schema/openAPIV3Schema/properties/spec
      value:
        type: object
        properties:
          free: {type: integer, maximum: 5}
          o: {type: object, required: [b], properties: {a: *int, b: *int}}
          l: {type: array, items: {type: object, properties: {"n": {type: integer, maximum: 5}}}}
          set: {type: array, x-kubernetes-list-type: set, items: *str}
          one: {type: object, properties: {a: *int, b: *int}, oneOf: [{required: [a]}, {required: [b]}]}
  - {<<: *refused, patch: "/apis/$NS.example.com/v1/namespaces/$NS/widgets/a?dryRun=All", body: {spec: {free: 8}}, settle: 0.6}
  - {<<: *merge, body: {spec: {free: 2}}}
  - {<<: *refused, body: {spec: {o: {a: 2}}}}
  - {<<: *refused, body: {spec: {l: [{"n": 9}, {"n": 1}]}}}
  - {<<: *merge, body: {spec: {set: [z, z, z]}}}
  - {<<: *refused, body: {spec: {one: {a: 2}}}}

- name: the metadata and type of embedded resources
  steps:
  - {<<: *define, edit: {*spec : {<<: *any, x-kubernetes-embedded-resource: true}}}
  - *served
  - {<<: *try, edit: {spec: {apiVersion: v1, kind: A, metadata: {name: Any_Name, namespace: b, creationTimestamp: null, labels: {}, generation: 0}}}}
  - {<<: *try, edit: {spec: {apiVersion: v1, kind: A, metadata: {}}}}
  - {<<: *invalid, edit: {spec: {apiVersion: a/b/c, kind: a_b, metadata: {name: a/b, namespace: B}}}}
  - {<<: *invalid, edit: {spec: {apiVersion: "", kind: ""}}}
  - {<<: *invalid, edit: {spec: {apiVersion: 1, kind: A}}, code: 400}
  - {<<: *invalid, edit: {spec: {apiVersion: v1, kind: A, metadata: {labels: 1}}}, code: 400}
  - {<<: *invalid, edit: {metadata.labels: 1}, code: 400}
  - {<<: *try, edit: {metadata.finalizers: [plain]}}

- name: status and scale are validated by themselves
  steps:
  - <<: *define
    edit:
      spec.versions.0.subresources: {status: {}, scale: {specReplicasPath: .spec.n, statusReplicasPath: .status.n, labelSelectorPath: .status.s}}
      spec.versions.0.schema.openAPIV3Schema.properties.status: {<<: *any, default: {phase: New}, properties: {phase: {type: string, maxLength: 3}, tags: {type: array, x-kubernetes-list-type: set, items: *str}}}
  - *served
  - {<<: *invalid, edit: {spec.n: -1}}
  - {<<: *invalid, edit: {spec.n: x}}
  - {<<: *create, only: [spec, status, metadata.managedFields]}
  - {get: &scale /apis/$NS.example.com/v1/namespaces/$NS/widgets/a/scale, code: 500, quiet: true}
  - {patch: *scale, type: merge, body: {}, code: 400, quiet: true}
  - {patch: *scale, type: merge, body: {spec: {replicas: 2}}, only: [spec, status]}
  - {patch: *scale, type: strategic, body: {spec: {replicas: 3}}, code: 415, quiet: true}
  - {patch: *scale, type: merge, body: {spec: {replicas: -1}}, code: 422}
  - {<<: *refused, patch: &status /apis/$NS.example.com/v1/namespaces/$NS/widgets/a/status, body: {status: {phase: Long, "n": 2147483648, s: 1, tags: [a, a]}}}
  - {patch: *status, type: merge, body: {status: null}, only: [status]}
  - {get: *a, only: [spec, metadata.generation, metadata.managedFields]}

- name: how printer columns convert what they find
  steps:
  - <<: *define
    edit:
      spec.versions.0.additionalPrinterColumns:
      - {name: A, type: string, jsonPath: ".spec.l[*].a"}
      - {name: B, type: string, jsonPath: .spec.f}
      - {name: C, type: integer, jsonPath: .spec.f}
      - {name: D, type: number, jsonPath: ".spec.l[-1].n"}
      - {name: E, type: integer, jsonPath: ".spec.l[0].a"}
      - {name: F, type: date, jsonPath: ".spec.l[0].a"}
      - {name: G, type: string, jsonPath: ".spec.l[?(@.n>1)].a"}
      - {name: H, type: string, jsonPath: ".spec.l[?(@.b)].a"}
      - {name: I, type: string, jsonPath: ".spec.l[?(@.a != 'x')]"}
      - {name: J, type: string, jsonPath: ".spec['f']"}
      - {name: K, type: string, jsonPath: .spec..b}
      - {name: L, type: string, jsonPath: ".spec.l[5].a"}
      - {name: M, type: string, jsonPath: ".spec.l[1:].a"}
      - {name: "N", type: string, jsonPath: .spec.none}
      - {name: O, type: string, jsonPath: ".spec.l[?(@.b==true)].n", format: password}
      - {name: P, type: string, jsonPath: ".spec.l[1,0].a"}
      - {name: Q, type: string, jsonPath: ".spec.m.*"}
      - {name: R, type: string, jsonPath: .spec.big}
      - {name: S, type: date, jsonPath: .spec.empty}
      - {name: T, type: string, jsonPath: ".spec.l[?(@.n=='1')].a"}
  - *served
  - {<<: *create, edit: {spec: {f: 1.5, big: 1.0e+22, empty: "", none: null, m: {k: v}, l: [{a: x, "n": 1}, {a: z, "n": 2, b: true}]}}, quiet: true}
  - {get: *widgets, accept: "application/json;as=Table;v=v1;g=meta.k8s.io", only: [rows.*.cells, columnDefinitions.15]}

- name: a printer column that cannot be read
  steps:
  - {<<: *define, edit: {spec.versions.0.additionalPrinterColumns: [{name: A, type: string, jsonPath: .kind}, {name: B, type: string, jsonPath: ".a["}]}}
  - *served
  - *create
  - {get: *widgets, accept: "application/json;as=Table;v=v1;g=meta.k8s.io", only: [rows.*.cells, columnDefinitions.*.name]}

- name: the conditions and managers of a definition
  steps:
  - {<<: *define, edit: {metadata: {name: widgets.$NS.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}, spec.group: $NS.k8s.io}}
  - {get: &protected /apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.$NS.k8s.io, settle: 1, sort: true, only: [status.conditions.*.reason, status.conditions.*.type, status.conditions.*.status, metadata.managedFields.*.manager, metadata.managedFields.*.subresource]}
  - {get: *protected, accept: "application/json;as=Table;v=v1;g=meta.k8s.io", only: [columnDefinitions]}
  - {patch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.$NS.k8s.io/status, type: merge, body: {status: {storedVersions: [], acceptedNames: {plural: A}}}, code: 422, only: [details.causes]}
  - {delete: *protected, sort: true, only: [status.conditions.*.reason, metadata.generation, metadata.deletionGracePeriodSeconds]}

- name: apply refuses a null that another write would drop
  steps:
  - {<<: *define, edit: {*spec : {type: object, properties: {s: *str, d: {type: string, default: x}}}}}
  - *served
  - &apply {patch: "/apis/$NS.example.com/v1/namespaces/$NS/widgets/a?fieldManager=one", type: apply, body: {<<: *widget, spec: {d: null}}, only: [spec, details.causes]}
  - {<<: *apply, body: {<<: *widget, spec: {s: null}}, code: 422}

- name: owning a part of a map that becomes atomic is owning the map
  steps:
  - {<<: *define, edit: {*spec : {type: object, additionalProperties: *str}}}
  - *served
  - {<<: *apply, body: {<<: *widget, spec: {a: x}}}
  - {<<: *respec, body: [{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-map-type, value: atomic}]}
  - {<<: *apply, patch: "/apis/$NS.example.com/v1/namespaces/$NS/widgets/a?fieldManager=two&dryRun=All", body: {<<: *widget, spec: {b: x}}, code: 409, settle: 0.6}
  - {<<: *merge, body: {metadata: {labels: {k: v}}}, only: [metadata.managedFields]}

- name: a placeholder for the conversion webhook's CA
  steps:
  - {<<: *define, edit: {spec.conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: $HOOK/convert, caBundle: Cg==}}}}}
  - &reasons {get: *definition, settle: 1, sort: true, only: [status.conditions.*.reason]}
  - {<<: *respec, body: [{op: add, path: /spec/conversion/webhook/clientConfig/caBundle, value: $CA}]}
  - *reasons
  - {<<: *respec, body: [{op: add, path: /spec/conversion/webhook/clientConfig/caBundle, value: Cg==}], code: 422, quiet: false, only: [details.causes]}
