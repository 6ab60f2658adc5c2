anchors:
- &v1 resource.k8s.io/v1
- &selectors [{cel: {expression: "true"}}]
- &opaque {driver: gpu.example.com, parameters: {a: b}}
- &device {driver: gpu.example.com, pool: a, device: a}
- &nodes {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}
- &checked {type: Checked, status: "True", reason: Tried, message: checked, lastTransitionTime: "2020-01-01T00:00:00Z"}

deviceclass: {apiVersion: *v1, kind: DeviceClass, spec: {selectors: *selectors, config: [{opaque: *opaque}]}}
resourceclaim:
  apiVersion: *v1
  kind: ResourceClaim
  spec:
    devices:
      requests:
      - {name: a, exactly: {deviceClassName: a, selectors: *selectors, count: 2}}
      - {name: b, firstAvailable: [{name: c, deviceClassName: a, allocationMode: All}]}
      constraints: [{requests: [a, b/c], matchAttribute: example.com/a}]
      config: [{requests: [a], opaque: *opaque}]
  status:
    allocation:
      devices: {results: [{<<: *device, request: a}], config: [{source: FromClaim, requests: [a], opaque: *opaque}]}
      nodeSelector: *nodes
    reservedFor: [{resource: pods, name: a, uid: a}]
    devices: [{<<: *device, conditions: [*checked], data: {a: b}, networkData: {interfaceName: a, ips: [10.0.0.1/8]}}]
resourceclaimtemplate:
  apiVersion: *v1
  kind: ResourceClaimTemplate
  spec: {metadata: {labels: {a: b}}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}
resourceslice:
  apiVersion: *v1
  kind: ResourceSlice
  spec:
    driver: gpu.example.com
    nodeName: a
    pool: {name: a, resourceSliceCount: 1}
    devices: [{name: a, attributes: {model: {string: a}, example.com/v: {version: 1.2.3}}, capacity: {memory: {value: 1Gi}}}]
resourceslice-shared:
  apiVersion: *v1
  kind: ResourceSlice
  only: [spec.node, spec.allNodes]
  spec: {driver: gpu.example.com, nodeSelector: *nodes, pool: {name: a, resourceSliceCount: 1}}
