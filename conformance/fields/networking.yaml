anchors:
- &v1 networking.k8s.io/v1
- &checked {type: Checked, status: "True", reason: Tried, message: checked, lastTransitionTime: "2020-01-01T00:00:00Z"}

ingress:
  apiVersion: *v1
  kind: Ingress
  spec:
    defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: a}}
    tls: [{hosts: [example.com], secretName: a}]
    rules:
    - host: example.com
      http:
        paths:
        - {path: /a, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}
        - {path: /b, pathType: ImplementationSpecific, backend: {service: {name: a, port: {name: web}}}}
  status: {loadBalancer: {ingress: [{ip: 198.51.100.1, hostname: example.com, ports: [{port: 80, protocol: TCP}]}]}}
ingressclass:
  apiVersion: *v1
  kind: IngressClass
  spec: {controller: example.com/a, parameters: {apiGroup: example.com, kind: Config, name: a, scope: Namespace, namespace: a}}
networkpolicy:
  apiVersion: *v1
  kind: NetworkPolicy
  spec:
    podSelector: {matchLabels: {app: a}}
    policyTypes: [Ingress]
    ingress: [{ports: [{port: 80, endPort: 90}, {port: web}], from: [{podSelector: {}, namespaceSelector: {}}]}]
    egress: [{ports: [{protocol: UDP}], to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
ipaddress:
  apiVersion: *v1
  kind: IPAddress
  metadata: {name: 10.200.0.1}
  spec: {parentRef: {group: example.com, resource: gateways, namespace: a, name: a}}
servicecidr: {apiVersion: *v1, kind: ServiceCIDR, spec: {cidrs: [10.201.0.0/24, "fd00:1::/112"]}, status: {conditions: [*checked]}}
endpointslice:
  apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  addressType: IPv4
  ports: [{name: web, port: 80}]
  endpoints:
  - addresses: [10.0.0.1]
    conditions: {ready: true}
    targetRef: {kind: Pod, name: a}
    hints: {forZones: [{name: a}], forNodes: [{name: a}]}
