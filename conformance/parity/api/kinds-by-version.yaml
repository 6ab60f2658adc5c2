# What differs between versions in addresses, Services, custom resources and the objects that a cluster starts with.
- anchors:
  - &service {post: "/api/v1/namespaces/$NS/services?dryRun=All", body: {metadata: {name: a}, spec: {ports: [{port: 80}]}}, only: [details]}
  - &balancer {<<: *service, body: {metadata: {name: a}, spec: {type: LoadBalancer, ports: [{port: 80}]}}}
  - &ingresses /apis/networking.k8s.io/v1/namespaces/$NS/ingresses
  - &to-digit {metadata: {name: a}, spec: {defaultBackend: {service: {name: 1st, port: {number: 80}}}}}
  - &report {type: merge, body: {status: {loadBalancer: {ingress: [{ip: 198.51.100.01}]}}}, only: [details, status]}

- name: ambiguous addresses in a Service
  steps:
  - {<<: *service, edit: {spec.clusterIP: 10.96.0.010}}
  - {<<: *service, edit: {spec.clusterIP: "::ffff:10.96.0.10"}}
  - {<<: *service, edit: {spec.clusterIP: 010.1.0.1}, code: 422}
  - {<<: *service, edit: {spec.externalIPs: [198.051.100.1, "2001:DB8::1"]}}
  - {<<: *service, edit: {spec.externalIPs: ["2001:DB8::1"]}}
  - {<<: *balancer, edit: {spec.loadBalancerIP: 198.051.100.1}}
  - {<<: *balancer, edit: {spec.loadBalancerSourceRanges: [10.0.0.1/8, " 10.0.0.0/8 ", 10.0.0.0/08, "::ffff:1.2.3.0/120"]}}
  - {<<: *balancer, edit: {spec.loadBalancerSourceRanges: ["FD00:0::/64"]}}
  - {<<: *balancer, edit: {metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "10.0.0.0/8, 10.0.0.1/8"}}}
  - {<<: *balancer, post: /api/v1/namespaces/$NS/services}
  - {<<: *report, patch: /api/v1/namespaces/$NS/services/a/status}

- name: ambiguous addresses in other kinds
  steps:
  - {post: /api/v1/namespaces/$NS/endpoints, body: {metadata: {name: a}, subsets: [{addresses: [{ip: 10.0.0.01}]}]}, only: [details]}
  - &slice
    post: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices?dryRun=All
    body: {metadata: {name: a}, addressType: IPv4, endpoints: [{addresses: [10.0.0.01, "::ffff:10.0.0.2"]}]}
    only: [details]
  - {<<: *slice, edit: {addressType: IPv6, endpoints: [{addresses: ["FD00::1", "::ffff:10.0.0.2"]}]}, code: 422}
  - {post: "/api/v1/nodes?dryRun=All", body: {metadata: {name: a}, spec: {podCIDRs: [10.0.0.1/24]}}, only: [details, spec]}
  - &policy
    post: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies?dryRun=All
    body: {metadata: {name: a}, spec: {egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.1/16]}}]}]}}
    only: [details]
  - {<<: *policy, edit: {spec.egress.0.to.0.ipBlock.cidr: 10.0.0.1/8}}
  - {post: *ingresses, body: *to-digit, edit: {spec.defaultBackend.service.name: a}, only: [details]}
  - {<<: *report, patch: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a/status}

- name: the name of a Service that starts with a digit
  steps:
  - {<<: *service, edit: {metadata.name: 1st}, code: 422}
  - {<<: *service, edit: {metadata: {generateName: 1st-}}, code: 422, only: [details.causes]}
  - {<<: *service, edit: {metadata.name: 1st.b}, code: 422}
  - {post: *ingresses, body: *to-digit, only: [details], code: 422}

- name: warnings about the fields of a Service
  steps:
  - {<<: *service, edit: {spec.trafficDistribution: PreferClose}}
  - {<<: *service, edit: {spec.trafficDistribution: PreferSameZone}}
  - {<<: *service, edit: {spec.externalIPs: [198.51.100.1, 198.51.100.2]}}
  - {<<: *service, edit: {spec.externalIPs: [198.51.100.1], spec.clusterIP: None}}
  - {<<: *service, edit: {spec.externalIPs: [198.51.100.1], spec.type: ExternalName, spec.externalName: a}}

- name: the status in a write to a ServiceCIDR itself
  steps:
  - post: /apis/networking.k8s.io/v1/servicecidrs
    body:
      metadata: {name: a}
      spec: {cidrs: [10.201.0.0/24]}
      status: {conditions: [&checked {type: Checked, status: "True", reason: Tried, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
  - {patch: /apis/networking.k8s.io/v1/servicecidrs/a, type: merge, body: {status: {conditions: [{<<: *checked, type: Other}]}}}

- name: the flow schemas and priority levels at the start
  steps:
  - {get: /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas, only: [items.*.metadata.name, items.*.spec]}
  - {get: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations, only: [items.*.metadata.name, items.*.spec]}

- name: a quota whose requests exceed its limits
  steps:
  - &quota {post: "/api/v1/namespaces/$NS/resourcequotas?dryRun=All", body: {metadata: {name: a}, spec: {}}, only: [details]}
  - {<<: *quota, edit: {spec.hard: {memory: 2Gi, limits.memory: 1Gi}}}
  - {<<: *quota, edit: {spec.hard: {memory: 2Gi, requests.memory: 1Gi, limits.memory: 1Gi}}}
  - {<<: *quota, edit: {spec.hard: {requests.ephemeral-storage: 2Gi, limits.ephemeral-storage: 1Gi}}}
  - {<<: *quota, edit: {spec.hard: {ephemeral-storage: 2Gi, limits.ephemeral-storage: 1Gi}}}

- name: the formats and lower bounds of a custom resource
  steps:
  - &definition
    post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    only: [details]
    body:
      metadata: {name: bounds.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {plural: bounds, kind: Bound, shortNames: [bd, bnd]}
        versions:
        - {name: v2, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
        - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                small: {type: integer, format: int32}
                single: {type: number, format: float}
                double: {type: number, format: double}
                port: {x-kubernetes-int-or-string: true, format: int32}
                text: {type: string, minLength: 2}
                list: {type: array, minItems: 1, items: {type: string}}
                map: {type: object, minProperties: 1, additionalProperties: {type: string}}
                short: {type: string, format: k8s-short-name}
                long: {type: string, format: k8s-long-name}
  - &status {get: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/bounds.example.com, settle: true, only: [status.observedGeneration, status.conditions.*.observedGeneration, status.conditions.*.status]}
  - {get: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/bounds.example.com, accept: "application/json;as=Table;g=meta.k8s.io;v=v1", only: [rows.0.cells]}
  - &bound {post: "/apis/example.com/v1/namespaces/$NS/bounds?dryRun=All", body: {apiVersion: example.com/v1, kind: Bound, metadata: {name: a}}, only: [details]}
  - {<<: *bound, edit: {small: -2147483648, double: 1.0e+39, short: a-1, long: a.b}}
  - {<<: *bound, edit: {small: -2147483649}}
  - {<<: *bound, edit: {single: 1.0e+39}}
  - {<<: *bound, edit: {single: 0.1, port: 2147483648}}
  - {<<: *bound, edit: {small: 1.5}, code: 422}
  - {<<: *bound, edit: {text: a, list: [], map: {}}, code: 422}
  - {<<: *bound, edit: {short: a.b, long: A}}
  - {patch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/bounds.example.com, type: merge, body: {spec: {names: {categories: [a]}}}, quiet: true}
  - *status
  - {patch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/bounds.example.com, type: json, body: [{op: remove, path: /spec/versions/0}], quiet: true}
  - *status
  - &format {patch: "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/bounds.example.com?dryRun=All", type: json, only: [details], body: [{op: add, path: /spec/versions/1/schema/openAPIV3Schema/properties/a, value: {type: integer, format: float}}]}
  - {<<: *format, edit: {0.value: {type: number, format: int64}}}
  - {<<: *format, edit: {0.value: {type: string, format: int32}}}
  - {<<: *format, edit: {0.value: {type: boolean, format: date}}}
  - {<<: *format, edit: {0.value: {type: integer, format: date}}}
  - {<<: *format, edit: {0.value: {x-kubernetes-int-or-string: true, format: other}}}

- name: the rows of two default storage classes, and of a node
  steps:
  - &class
    post: /apis/storage.k8s.io/v1/storageclasses
    body: {metadata: {name: b, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: a.example.com}
    quiet: true
  - {<<: *class, edit: {metadata.name: a}}
  - &rows {get: /apis/storage.k8s.io/v1/storageclasses, accept: "application/json;as=Table;g=meta.k8s.io;v=v1", only: [rows.*.cells.0]}
  - {post: /api/v1/nodes, body: {metadata: {name: a}, status: {nodeInfo: {kernelVersion: "6.1", architecture: arm64, operatingSystem: linux}}}, quiet: true}
  - {post: /api/v1/nodes, body: {metadata: {name: b}, status: {nodeInfo: {architecture: arm64}}}, quiet: true}
  - {<<: *rows, get: /api/v1/nodes, only: [rows.*.cells]}
