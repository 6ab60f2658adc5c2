anchors:
- &v1 resource.k8s.io/v1
- &selectors [{cel: {expression: "true"}}]
- &opaque {driver: gpu.example.com, parameters: {a: b}}
- &device {driver: gpu.example.com, pool: a, device: a}
- &nodes {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}
- &checked {type: Checked, status: "True", reason: Tried, message: checked, lastTransitionTime: "2020-01-01T00:00:00Z"}
- &pool {driver: gpu.example.com, nodeName: a, pool: {name: a, resourceSliceCount: 1}}
- &slice {apiVersion: *v1, kind: ResourceSlice, since: "1.36"}
- &taint {key: example.com/a, value: b, effect: NoSchedule}
- &tolerations [{key: example.com/a, value: b, effect: NoExecute, tolerationSeconds: 5}]
- &binding {bindingConditions: [Ready], bindingFailureConditions: [Failed]}
- &share 0a1b2c3d-0000-4000-8000-000000000000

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
dra-rule:
  apiVersion: *v1
  kind: DeviceTaintRule
  spec: {deviceSelector: *device, taint: *taint}
  status: {conditions: [*checked]}
dra-counters:
  <<: *slice
  only: [spec.sharedCounters]
  spec: {<<: *pool, sharedCounters: [{name: a, counters: {memory: {value: 1Gi}}}]}
dra-partition:
  <<: *slice
  only: [spec.devices.0.con, spec.devices.0.node, spec.devices.0.allN, spec.devices.0.taints, spec.devices.0.bind, spec.per]
  spec:
    driver: gpu.example.com
    pool: {name: a, resourceSliceCount: 1}
    perDeviceNodeSelection: true
    devices:
    - {<<: *binding, name: a, nodeName: a, taints: [*taint], consumesCounters: [{counterSet: a, counters: {memory: {value: 1Gi}}}]}
dra-capacity:
  <<: *slice
  only: [spec.devices.0.capacity., spec.devices.0.allow]
  spec:
    <<: *pool
    devices:
    - name: a
      allowMultipleAllocations: true
      capacity:
        ranged: {value: "20", requestPolicy: {default: "4", validRange: {min: "2", max: "10", step: "2"}}}
        listed: {value: "20", requestPolicy: {default: "4", validValues: ["4", "6"]}}
dra-lists:
  <<: *slice
  since: "1.38"
  only: [spec.devices.0.attributes.a., spec.devices.0.attributes.b.versions, spec.skip]
  spec:
    <<: *pool
    skipNodeOperations: [NodeUnprepareResources]
    devices: [{name: a, attributes: {a: {strings: [a]}, b: {versions: [1.2.3]}}}]
dra-claim:
  apiVersion: *v1
  kind: ResourceClaim
  since: "1.36"
  only: [spec.devices.requests.0.exactly.tol, spec.devices.requests.0.exactly.cap, spec.devices.constraints.0., status.allocation.devices.results.0., status.devices.0.shareID]
  spec:
    devices:
      requests: [{name: a, exactly: {deviceClassName: a, tolerations: *tolerations, capacity: {requests: {memory: 1Gi}}}}]
      constraints: [{distinctAttribute: example.com/a}]
  status:
    allocation:
      devices:
        results:
        - <<: [*device, *binding]
          request: a
          tolerations: *tolerations
          shareID: *share
          consumedCapacity: {memory: 1Gi}
          skipNodeOperations: ["*"]
    devices: [{<<: *device, shareID: *share}]
