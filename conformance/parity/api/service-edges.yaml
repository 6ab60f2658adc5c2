# Services, Endpoints and slices on their less usual paths.
- anchors:
  - &services /api/v1/namespaces/$NS/services
  - &a /api/v1/namespaces/$NS/services/a
  - &create {post: *services, body: {metadata: {name: a}, spec: {ports: [{name: web, port: 80}]}}, only: [spec, details]}
  - &merge {patch: *a, type: merge, only: [spec, status, details]}
  - &strategic {<<: *merge, type: strategic}
  - &apply {patch: "/api/v1/namespaces/$NS/services/a?fieldManager=one", type: apply, only: [spec, metadata.managedFields, details],
            body: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{name: web, port: 80}]}}}
  - &status {patch: /api/v1/namespaces/$NS/services/a/status, type: merge, only: [spec.type, status, details]}
  - &endpoints {post: "/api/v1/namespaces/$NS/endpoints?dryRun=All", only: [subsets, details], body: {metadata: {name: a}, subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]}}
  - &slice {post: "/apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices?dryRun=All", only: [endpoints, ports, details],
            body: {metadata: {name: a}, addressType: IPv4, endpoints: [{addresses: [10.0.0.1]}]}}
  - &row {get: *a, accept: "application/json;as=Table;g=meta.k8s.io;v=v1", only: [rows.0.cells]}

- name: two ports swap their node ports
  steps:
  - {<<: *create, edit: {spec.type: NodePort, spec.ports: [{name: a, port: 1, nodePort: 30001}, {name: b, port: 2, nodePort: 30002}]}}
  - {<<: *merge, body: {spec: {ports: [{name: a, port: 1, nodePort: 30002}, {name: b, port: 2, nodePort: 30001}]}}}
  - {<<: *merge, body: {spec: {ports: [{name: a, port: 1}, {name: b, port: 2, nodePort: 30002}]}}}
- name: a port that is renamed or changes protocol
  steps:
  - {<<: *create, edit: {spec.type: NodePort}}
  - {<<: *merge, body: {spec: {ports: [{name: web, port: 81, protocol: UDP}]}}}
  - {<<: *merge, body: {spec: {ports: [{name: other, port: 81, protocol: SCTP}]}}}
  - {<<: *strategic, body: {spec: {ports: [{name: more, port: 82}]}}}
  - {<<: *strategic, body: {spec: {ports: [{port: 81, $patch: delete}]}}}
- name: a health check port and a node port trade places
  steps:
  - {<<: *create, edit: {spec.type: LoadBalancer, spec.externalTrafficPolicy: Local, spec.healthCheckNodePort: 30011, spec.ports.0.nodePort: 30012}}
  - {<<: *merge, body: {spec: {ports: [{name: web, port: 80, nodePort: 30011}]}}, code: 422}
  - {<<: *merge, body: {spec: {type: NodePort}}}
  - {<<: *merge, body: {spec: {ports: [{name: web, port: 80, nodePort: 30011}]}}}
  - {<<: *merge, body: {spec: {type: LoadBalancer, healthCheckNodePort: 30012}}}
- name: a headless Service changes type
  steps:
  - {<<: *create, edit: {spec.clusterIP: None}}
  - {<<: *merge, body: {spec: {type: NodePort}}, code: 422}
  - {<<: *merge, body: {spec: {type: LoadBalancer}}, code: 422}
  - {<<: *merge, body: {spec: {selector: {a: b}}}, code: 422}
  - {<<: *merge, body: {spec: {type: ExternalName, externalName: example.com.}}}
  - {<<: *merge, body: {spec: {type: ClusterIP}}}
- name: clearing one of clusterIP and clusterIPs
  steps:
  - {<<: *create, edit: {spec.clusterIP: 10.96.0.71}}
  - {<<: *merge, body: {spec: {clusterIP: ""}}}
  - {<<: *merge, body: {spec: {clusterIPs: []}}}
  - {<<: *merge, body: {spec: {clusterIP: 10.96.0.72}}, code: 422}
  - {<<: *merge, body: {spec: {ipFamilies: null, ipFamilyPolicy: null}}}
  - {<<: *merge, body: {spec: {type: ExternalName, externalName: a.b, clusterIP: ""}}}
  - {<<: *merge, body: {spec: {type: NodePort, clusterIPs: [10.96.0.72]}}, code: 422}
- name: addresses at the ends of the range
  steps:
  - {<<: *create, edit: {spec.clusterIP: 10.96.0.0}, code: 422}
  - {<<: *create, edit: {spec.clusterIP: 10.96.255.255}, code: 422}
  - {<<: *create, edit: {spec.clusterIP: 10.96.0.1}, code: 422}
  - {<<: *create, edit: {spec.clusterIP: none}, code: 422}
  - {<<: *create, edit: {spec.clusterIP: None, spec.clusterIPs: [None, None]}, code: 422}
  - {<<: *create, edit: {spec.clusterIP: "::ffff:10.96.0.73"}}
- name: the annotations that a Service is checked for
  steps:
  - {<<: *create, edit: {metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: 10.0.0.0/8}}, code: 422}
  - {<<: *create, edit: {spec.type: LoadBalancer, metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "10.0.0.0/8, x"}}, code: 422}
  - {<<: *create, edit: {metadata.annotations: {service.kubernetes.io/topology-mode: Auto, service.kubernetes.io/topology-aware-hints: Disabled}}, code: 422}
  - {<<: *create, edit: {spec.type: LoadBalancer, spec.loadBalancerSourceRanges: [" 10.0.0.0/8 "], spec.loadBalancerIP: x}}
- name: the rows of a LoadBalancer
  steps:
  - {<<: *create, edit: {spec.type: LoadBalancer, spec.clusterIP: 10.96.0.74, spec.ports.0.nodePort: 30014, spec.selector: {b: c, a: b}}}
  - *row
  - {<<: *merge, body: {spec: {externalIPs: [192.0.2.7]}}}
  - *row
  - {<<: *status, body: {status: {loadBalancer: {ingress: [{hostname: b.example.com}, {ip: 192.0.2.9, ipMode: Proxy, ports: [{port: 80, protocol: TCP}]}]}}}}
  - *row
  - {<<: *status, body: {spec: {type: ClusterIP}, status: {conditions: [{type: a}]}}}
  - {<<: *merge, body: {spec: {type: NodePort}}}
  - *row
- name: two appliers share the ports of a NodePort Service
  steps:
  - {<<: *apply, edit: {spec.type: NodePort}}
  - &two {<<: *apply, patch: "/api/v1/namespaces/$NS/services/a?fieldManager=two", edit: {spec.ports: [{name: dns, port: 80, protocol: UDP, nodePort: 30015}]}}
  - *apply
  - {<<: *apply, edit: {spec.type: NodePort, spec.ports.0.port: 81}}
  - {<<: *two, edit: {spec: {}}}
- name: an applier lets go of a cluster IP and of affinity
  steps:
  - {<<: *apply, edit: {spec.clusterIP: 10.96.0.76, spec.sessionAffinity: ClientIP, spec.sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}}}
  - {<<: *apply, edit: {spec.sessionAffinity: ClientIP}}
  - *apply
  - {<<: *apply, edit: {spec.clusterIP: "", spec.ports.0.targetPort: "", spec.ports.0.nodePort: 0}}
- name: an ExternalName Service with fields of other types
  steps:
  - {<<: *create, edit: {spec.type: ExternalName, spec.externalName: a.b, spec.ipFamilies: [IPv4]}, code: 422}
  - {<<: *create, edit: {spec.type: ExternalName, spec.externalName: a.b, spec.ports.0.nodePort: 30016, spec.externalIPs: [192.0.2.7]}}
  - {<<: *merge, body: {spec: {type: NodePort}}}
- name: odd addresses and ports in Endpoints
  steps:
  - {<<: *endpoints, edit: {subsets.0.addresses: [{ip: 010.0.0.1}, {ip: "FD00::1"}, {ip: 10.0.0.2, targetRef: {kind: x}}]}}
  - {<<: *endpoints, edit: {subsets.0.ports: null, subsets.0.notReadyAddresses: [{ip: 10.0.0.1}]}}
  - {<<: *endpoints, edit: {subsets.0.ports: [{name: a, port: 1}, {name: a, port: 1}]}}
  - {<<: *endpoints, edit: {subsets.0.addresses: [{ip: 224.0.1.1}, {ip: "ff02::1"}, {ip: 255.255.255.255}]}, code: 422}
  - {<<: *endpoints, edit: {metadata.name: a.b}}
- name: odd addresses and hints in a slice
  steps:
  - {<<: *slice, edit: {endpoints.0.addresses: [10.0.0.1, 10.0.0.1, 010.0.0.2]}}
  - {<<: *slice, edit: {addressType: IPv6, endpoints.0.addresses: ["FD00:0::1"]}, code: 422}
  - {<<: *slice, edit: {addressType: IPv6, endpoints.0.addresses: ["::ffff:10.0.0.1"]}, code: 422}
  - {<<: *slice, edit: {endpoints.0.hints: {forZones: [{name: a}, {name: a}], forNodes: [{name: A}]}}, code: 422}
  - {<<: *slice, edit: {ports: [{port: 0}, {name: b, port: 70000}]}}
  - {<<: *slice, edit: {addressType: FQDN, endpoints.0.addresses: [a, b.example.com.]}, code: 422}
