# Where Kubernetes has a dialect of its own: null in enums, regular expressions and YAML.
- anchors:
  - &spec spec.versions.0.schema.openAPIV3Schema.properties.spec
  - &define
    post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    quiet: true
    body:
      metadata: {name: dials.$NS.example.com}
      spec:
        group: $NS.example.com
        scope: Namespaced
        names: {plural: dials, kind: Dial}
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {}}}}}]
  - &propose {<<: *define, post: "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All"}
  - &served {get: /apis/$NS.example.com/v1/namespaces/$NS/dials, settle: 1, quiet: true}
  - &dial {apiVersion: $NS.example.com/v1, kind: Dial, metadata: {name: a}}
  - &try {post: "/apis/$NS.example.com/v1/namespaces/$NS/dials?dryRun=All", only: [spec]}
  - &refuse {<<: *try, code: 422, only: [details.causes]}
  - &mode {type: string, nullable: true, enum: [fast, null]}
  - &yaml {post: "/api/v1/namespaces/$NS/configmaps?dryRun=All", type: application/yaml, only: [data]}
  - &strict {<<: *yaml, post: "/api/v1/namespaces/$NS/configmaps?dryRun=All&fieldValidation=Strict"}

- name: null is never a member of an enum
  steps:
  - <<: *define
    edit:
      *spec :
        type: object
        properties:
          field: *mode
          list: {type: array, items: *mode}
          map: {type: object, additionalProperties: *mode}
          either: {x-kubernetes-int-or-string: true, nullable: true, enum: [1, null]}
          any: {x-kubernetes-preserve-unknown-fields: true, nullable: true, enum: [1, null]}
          plain: {type: string, enum: [fast, null]}
          plains: {type: array, items: {type: string, enum: [fast, null]}}
          whole: {type: object, x-kubernetes-preserve-unknown-fields: true, enum: [{a: null}]}
          inner: {type: string, nullable: true, allOf: [{enum: [fast]}]}
          negated: {type: string, nullable: true, not: {enum: [null]}}
          below: {type: object, properties: {a: {type: string, nullable: true}}, allOf: [{properties: {a: {enum: [null]}}}]}
  - *served
  - {<<: *try, body: {<<: *dial, spec: {field: fast, list: [fast], map: {a: fast}, negated: x}}}
  - {<<: *refuse, body: {<<: *dial, spec: {field: null}}}
  - {<<: *refuse, body: {<<: *dial, spec: {field: ""}}}
  - {<<: *refuse, body: {<<: *dial, spec: {list: [null]}}}
  - {<<: *refuse, body: {<<: *dial, spec: {map: {a: null}}}}
  - {<<: *refuse, body: {<<: *dial, spec: {either: null}}}
  - {<<: *refuse, body: {<<: *dial, spec: {any: null}}}
  - {<<: *refuse, body: {<<: *dial, spec: {plains: [null]}}}
  - {<<: *refuse, body: {<<: *dial, spec: {below: {a: null}}}}
  - {<<: *try, body: {<<: *dial, spec: {plain: null, whole: {a: null}, inner: null, negated: null}}}

- name: a default may not hold a null where there is an enum
  steps:
  - {<<: *propose, edit: {*spec : {type: array, items: *mode, default: [null]}}, code: 422}
  - {<<: *propose, edit: {*spec : {type: object, properties: {a: *mode}, default: {a: null}}}, code: 422}
  - {<<: *propose, edit: {*spec : {<<: *mode, default: null}}}

- name: patterns are those of Go
  steps:
  - {<<: *propose, edit: {*spec : {type: string, pattern: '\u00e9'}}, code: 422, says: ["invalid escape sequence: `\\\\u`"]}
  - {<<: *propose, edit: {*spec : {type: string, pattern: 'a*+'}}, code: 422, says: ["invalid nested repetition operator: `*+`"]}
  - {<<: *propose, edit: {*spec : {type: string, pattern: '(?!a)'}}, code: 422, says: ["invalid or unsupported Perl syntax: `(?!`"]}
  - {<<: *propose, edit: {*spec : {type: string, pattern: '(?x)a'}}, code: 422}
  - {<<: *propose, edit: {*spec : {type: string, pattern: '(a{100}){11}'}}, code: 422, says: [invalid repeat count]}
  - {<<: *propose, edit: {*spec : {type: string, pattern: '\p{Alphabetic}'}}, code: 422}
  - {<<: *propose, edit: {*spec : {type: string, pattern: '\p{greek}\p{Letter}\p{Cn}'}}}
  - {<<: *propose, edit: {*spec : {type: string, pattern: '\p{Grek}'}}, code: 422}
  - {<<: *propose, edit: {*spec : {type: string, pattern: '(?P<1>a)(?<1>\p{^Han})'}}}
  - {<<: *define, edit: {*spec : {type: string, pattern: '^[\pL\pN ]{1,1000}$$'}}}
  - *served
  - {<<: *try, body: {<<: *dial, spec: "Ωμέγα 3"}}
  - {<<: *refuse, body: {<<: *dial, spec: "a;b"}}

- name: patterns in rules are those of Go
  steps:
  - {<<: *propose, edit: {*spec : {type: string, maxLength: 9, x-kubernetes-validations: [{rule: "self.matches('a++')"}]}}, code: 422}
  - {<<: *define, edit: {*spec : {type: string, maxLength: 9, x-kubernetes-validations: [{rule: "self.findAll('a*') == ['', 'aa', '']"}]}}}
  - *served
  - {<<: *try, body: {<<: *dial, spec: "éaabc"}, code: 422, quiet: true}
  - {<<: *try, body: {<<: *dial, spec: "éaab"}}

- name: YAML is read in the dialect of libyaml
  steps:
  - {<<: *yaml, body: "metadata: {name: a}\ndata: {a: -, b: 'x'#c\n}\n"}
  - {<<: *yaml, body: "metadata: {name: a}\ndata:\n  a: \"one\ntwo\"\n  b: \"it\\'s\"\n  c: |\n    end"}
  - {<<: *yaml, body: "metadata: {name: a}\ndata: {a: b:, c: 0o8, d: 1e999, e: 2001-01-01, f: !!binary aGk=, g: !mine 1}\n"}
  - {<<: *yaml, body: "metadata: {name: a}\ndata: {0x10: a, 1.50: b, off: c}\n"}
  - {<<: *yaml, body: "metadata: {name: a}\ndata: {a: early, <<: {a: merged, b: merged}, b: late}\n"}
  - {<<: *strict, body: "metadata: {name: a}\ndata: {<<: {b: merged}, b: late}\n", code: 400}
  - {<<: *yaml, body: "metadata: {name: a}\ndata:\n\ta: b\n", code: 400}
