# Service addresses on a cluster with both families, IPv6 first. Automatic IPv6 addresses differ from run to run,
# so they are counted and not compared.
- flags: ["--service-cluster-ip-range=fd00:96::/112,10.96.0.0/16", "--advertise-address=2001:db8::1"]
- service: &service {metadata: {name: a}, spec: {selector: {app: a}, ports: [{port: 80}]}}
  shape: &shape [spec.ipFamilyPolicy, spec.ipFamilies, "spec.clusterIPs.#"]
  addresses: &addresses [spec.ipFamilyPolicy, spec.ipFamilies, spec.clusterIP, spec.clusterIPs]

- name: the first range is the default family
  steps:
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: a}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: b, spec.ipFamilyPolicy: PreferDualStack}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: c, spec.ipFamilyPolicy: RequireDualStack, spec.ipFamilies: [IPv4]}, only: *shape}
  - {post: "/api/v1/namespaces/$NS/services", body: *service, edit: {metadata.name: d, spec.clusterIP: None, spec.selector: null}, only: *addresses}

- name: the kubernetes Service and its slice are IPv6
  steps:
  - {get: /api/v1/namespaces/default/services/kubernetes, only: *addresses, settle: true}
  - {get: /apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes, only: [addressType, endpoints], settle: true}
