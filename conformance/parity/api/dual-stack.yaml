# Service addresses on a cluster with both families, IPv4 first. Automatic IPv6 addresses differ from run to run,
# so they are counted and not compared.
- flags: ["--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112"]
- service: &service {metadata: {name: a}, spec: {selector: {app: a}, ports: [{port: 80}]}}
  shape: &shape [spec.ipFamilyPolicy, spec.ipFamilies, "spec.clusterIPs.#"]
  addresses: &addresses [spec.ipFamilyPolicy, spec.ipFamilies, spec.clusterIP, spec.clusterIPs]

- name: the default ServiceCIDR has both ranges and the kubernetes Service only the first
  steps:
  - {get: /apis/networking.k8s.io/v1/servicecidrs/kubernetes, only: [spec, status], settle: true}
  - {get: /api/v1/namespaces/default/services/kubernetes, only: *addresses, settle: true}

- name: the policy decides how many families a Service gets
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.ipFamilyPolicy: PreferDualStack}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: c, spec.ipFamilyPolicy: RequireDualStack}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: d, spec.ipFamilies: [IPv6]}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: e, spec.ipFamilyPolicy: PreferDualStack, spec.ipFamilies: [IPv6]}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: f, spec.ipFamilyPolicy: RequireDualStack, spec.ipFamilies: [IPv6, IPv4]}, only: *shape}

- name: families follow the addresses that are asked for
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.clusterIP: "fd00:96::10"}, only: *addresses}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.11, spec.clusterIPs: [10.96.0.11, "fd00:96::11"]}, only: *addresses}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: c, spec.ipFamilyPolicy: PreferDualStack, spec.clusterIP: "fd00:96::12", spec.clusterIPs: ["fd00:96::12", 10.96.0.12]}, only: *addresses}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: d, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: "fd00:96::13"}, only: *shape}

- name: two families or addresses need a dual-stack policy
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilies: [IPv4, IPv6]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.clusterIP: 10.96.0.14, spec.clusterIPs: [10.96.0.14, "fd00:96::14"]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: SingleStack, spec.clusterIP: 10.96.0.14, spec.clusterIPs: [10.96.0.14, "fd00:96::14"]}, code: 422}

- name: families and addresses must agree and not repeat
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.ipFamilies: [IPv4, IPv4]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilies: [IPv5]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: Both}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilies: [IPv6], spec.clusterIP: 10.96.0.15}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.ipFamilies: [IPv6, IPv4], spec.clusterIP: 10.96.0.15, spec.clusterIPs: [10.96.0.15, "fd00:96::15"]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.15, spec.clusterIPs: [10.96.0.15, 10.96.0.16]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: None, spec.clusterIPs: [None, None]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.ipFamilies: [IPv4, IPv6, IPv4]}, code: 422}

- name: each address has its IPAddress and both are freed
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.17, spec.clusterIPs: [10.96.0.17, "fd00:96::17"]}, only: *addresses}
  - {get: "/apis/networking.k8s.io/v1/ipaddresses/fd00:96::17", only: [metadata.labels, spec]}
  - {get: "/apis/networking.k8s.io/v1/ipaddresses/10.96.0.17", only: [metadata.labels, spec]}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.clusterIP: "fd00:96::17"}, code: 422}
  - {delete: /api/v1/namespaces/$NS/services/a, quiet: true}
  - {get: "/apis/networking.k8s.io/v1/ipaddresses/fd00:96::17", code: 404}
  - {get: "/apis/networking.k8s.io/v1/ipaddresses/10.96.0.17", code: 404}

- name: a second address must be free and in range
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.clusterIP: "fd00:96::18"}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.18, spec.clusterIPs: [10.96.0.18, "fd00:96::18"]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.18, spec.clusterIPs: [10.96.0.18, "fd00:97::1"]}, code: 422}

- name: a Service gains and loses its second family in place
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.clusterIP: 10.96.0.19}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: PreferDualStack}}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: RequireDualStack}}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: SingleStack}}, only: *addresses}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: RequireDualStack, clusterIPs: [10.96.0.19, "fd00:96::19"]}}, only: *addresses}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: SingleStack, clusterIPs: [10.96.0.19], ipFamilies: [IPv4]}}, only: *addresses}
  - {get: "/apis/networking.k8s.io/v1/ipaddresses/fd00:96::19", code: 404}

- name: the second family goes only with the SingleStack policy
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.20, spec.clusterIPs: [10.96.0.20, "fd00:96::20"]}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {clusterIPs: [10.96.0.20]}}, code: 422}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilies: [IPv4]}}, code: 422}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: PreferDualStack, clusterIPs: [10.96.0.20], ipFamilies: [IPv4]}}, code: 422}

- name: addresses and their order cannot change
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.21, spec.clusterIPs: [10.96.0.21, "fd00:96::21"]}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {clusterIPs: [10.96.0.21, "fd00:96::22"]}}, code: 422}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilies: [IPv6, IPv4]}}, code: 422}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {clusterIP: "fd00:96::21", clusterIPs: ["fd00:96::21", 10.96.0.21], ipFamilies: [IPv6, IPv4]}}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.clusterIP: 10.96.0.22}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/b, type: merge, body: {spec: {ipFamilies: [IPv6]}}, code: 422}

- name: a PUT of a bare manifest keeps both addresses and the policy
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.23, spec.clusterIPs: [10.96.0.23, "fd00:96::23"]}, only: *shape}
  - {put: /api/v1/namespaces/$NS/services/a, body: *service, edit: {metadata.name: a}, only: *addresses}
  - {put: /api/v1/namespaces/$NS/services/a, body: *service, edit: {metadata.name: a, spec.clusterIP: 10.96.0.23}, only: *addresses}
  - {put: /api/v1/namespaces/$NS/services/a, body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: SingleStack}, only: *addresses}

- name: a headless Service takes families and no addresses
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.clusterIP: None}, only: *addresses}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.ipFamilyPolicy: PreferDualStack, spec.clusterIP: None}, only: *addresses}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: c, spec.clusterIP: None, spec.selector: null, spec.ipFamilies: [IPv6]}, only: *addresses}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: RequireDualStack}}, only: *addresses}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilies: [IPv6, IPv4]}}, only: *addresses}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ipFamilyPolicy: SingleStack}}, only: *addresses}

- name: ExternalName frees both addresses and the way back takes both
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.ipFamilyPolicy: RequireDualStack, spec.clusterIP: 10.96.0.24, spec.clusterIPs: [10.96.0.24, "fd00:96::24"]}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {type: ExternalName, externalName: db.example.com}}, only: *addresses}
  - {get: "/apis/networking.k8s.io/v1/ipaddresses/fd00:96::24", code: 404}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {type: NodePort, externalName: null, ipFamilyPolicy: RequireDualStack}}, only: *shape}

- name: an IPv6 address is claimed in its canonical form
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.clusterIP: "fd00:96:0::25"}, only: *addresses}
  - {get: "/apis/networking.k8s.io/v1/ipaddresses/fd00:96::25", only: [metadata.labels, spec]}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.clusterIP: "fd00:96::25"}, code: 422}

- name: a dry run checks an address against the ranges and a node port against the claims
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.type: NodePort, spec.clusterIP: 10.96.0.26, spec.ports.0.nodePort: 30026}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services?dryRun=All", body: *service, edit: {metadata.name: b, spec.clusterIP: 10.96.0.26}, only: *addresses}
  - {post: "/api/v1/namespaces/$NS/services?dryRun=All", body: *service, edit: {metadata.name: b, spec.clusterIP: 10.200.0.1}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services?dryRun=All", body: *service, edit: {metadata.name: b, spec.type: NodePort, spec.ports.0.nodePort: 30026}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services?dryRun=All", body: *service, edit: {metadata.name: b, spec.type: NodePort, spec.ports.0.nodePort: 29000}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services?dryRun=All", body: *service, edit: {metadata.name: a, spec.clusterIP: 10.96.0.26}, code: 409}

- name: two ports share a node port only on an update
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.type: NodePort, spec.ports: [{name: a, port: 1, nodePort: 30027}, {name: b, port: 2, protocol: UDP, nodePort: 30027}]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.type: NodePort}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ports: [{name: a, port: 1, nodePort: 30027}, {name: b, port: 2, protocol: UDP, nodePort: 30027}]}}, only: *shape}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ports: [{name: a, port: 1, nodePort: 30027}, {name: b, port: 2, nodePort: 30027}]}}, code: 500, or_4xx: true, quiet: true}
  - {patch: /api/v1/namespaces/$NS/services/a, type: merge, body: {spec: {ports: [{name: a, port: 1, nodePort: 30027}, {name: b, port: 2, protocol: UDP, nodePort: 70000}]}}, code: 422}

- name: ignored and oddly written fields are warned about
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a, spec.clusterIP: None, spec.sessionAffinity: ClientIP}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.clusterIP: None, spec.externalIPs: [203.0.113.1]}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: c, spec.externalName: db.example.com}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: d, spec.externalIPs: ["203.0.113.010"]}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: e, spec.type: LoadBalancer, spec.loadBalancerSourceRanges: [203.0.113.1/24]}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: f, spec.type: LoadBalancer, spec.loadBalancerSourceRanges: [" 203.0.113.0/24"]}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: g, spec.type: LoadBalancer, spec.loadBalancerSourceRanges: [nonsense]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: g, spec.loadBalancerSourceRanges: [203.0.113.0/24]}, code: 422}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: g, spec.type: LoadBalancer, spec.loadBalancerIP: nonsense}, only: *shape}
