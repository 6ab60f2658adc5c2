# Endpoints and slices in a cluster with both IP families.
- flags: ["--service-cluster-ip-range=10.96.0.0/16,fd00:10:96::/112"]
- anchors:
  - &node {post: /api/v1/nodes, quiet: true, body: {metadata: {name: $NS}, status: {conditions: [{type: Ready, status: "True"}]}}}
  - &service {post: /api/v1/namespaces/$NS/services, quiet: true,
              body: {metadata: {name: web}, spec: {selector: {app: web}, ipFamilyPolicy: PreferDualStack, ports: [{port: 80}]}}}
  - &pod {post: /api/v1/namespaces/$NS/pods, quiet: true,
          body: {metadata: {name: a, labels: {app: web}}, spec: {nodeName: $NS, containers: [{name: app, image: app}]}}}
  - &ready {patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, quiet: true,
            body: {status: {phase: Running, conditions: [{type: Ready, status: "True"}], podIP: 10.244.0.1, podIPs: [{ip: 10.244.0.1}, {ip: "fd00::1"}]}}}
  - &slices {get: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices, only: [items], ignore: [items.*.metadata], sort: true, settle: true}
  - &endpoints {get: /api/v1/namespaces/$NS/endpoints/web, only: [subsets], settle: true}

- name: each family gets a slice, until the Service gives one up
  steps:
  - *node
  - *service
  - *slices
  - *pod
  - *ready
  - *slices
  - *endpoints
  - {patch: /api/v1/namespaces/$NS/services/web, type: merge, body: {spec: {ipFamilyPolicy: SingleStack}}, quiet: true}
  - *slices

- name: the Endpoints hold the Service's first family
  steps: [*node, *pod, *ready, {<<: *service, edit: {spec.ipFamilies: [IPv6, IPv4]}}, *endpoints]

- name: a family that no pod has keeps an empty slice
  steps: [*node, *pod, {<<: *ready, edit: {status.podIPs: [{ip: 10.244.0.1}]}}, *service, *slices]
