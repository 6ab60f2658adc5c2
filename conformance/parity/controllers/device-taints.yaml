- since: "1.36"
  anchors:
  - &pod
    post: /api/v1/namespaces/$NS/pods
    quiet: true
    save: {UID: metadata.uid}
    body: {metadata: {name: a}, spec: {nodeName: $NS, containers: [{name: c, image: i}], resourceClaims: [{name: gpu, resourceClaimName: c}]}}
  - &node {post: /api/v1/nodes, quiet: true, body: {metadata: {name: $NS}}}
  - &claim
    post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims
    quiet: true
    body: {metadata: {name: c}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}}
  - &allocate
    patch: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/c/status
    type: merge
    quiet: true
    body:
      status:
        reservedFor: [{resource: pods, name: a, uid: $UID}]
        allocation:
          devices:
            results:
            - request: r
              driver: gpu.example.com
              pool: $NS
              device: d
              tolerations:
              - {key: harmless, operator: Exists, effect: NoExecute}
              - {key: slow, operator: Exists, effect: NoExecute, tolerationSeconds: 3600}
  - &state {get: /api/v1/namespaces/$NS/pods/a, settle: true, only: [metadata.deletionGracePeriodSeconds, status.conditions.*.type, status.conditions.*.reason]}

- name: a taint in a slice evicts a pod that does not tolerate it
  steps:
  - *node
  - *pod
  - *claim
  - *allocate
  - post: /apis/resource.k8s.io/v1/resourceslices
    quiet: true
    body:
      metadata: {name: $NS}
      spec:
        driver: gpu.example.com
        nodeName: $NS
        pool: {name: $NS, generation: 1, resourceSliceCount: 1}
        devices: [{name: d, taints: [{key: harmless, effect: NoExecute}, {key: slow, effect: NoExecute}, {key: new, effect: NoSchedule}]}]
  - {sleep: 1}
  - *state
  - {patch: /apis/resource.k8s.io/v1/resourceslices/$NS, type: json, quiet: true, body: [{op: replace, path: /spec/devices/0/taints/2/effect, value: NoExecute}]}
  - {<<: *state, settle: 10}

- name: a rule evicts once its effect says so, and reports on it
  since: "1.37"
  steps:
  - *node
  - *pod
  - *claim
  - *allocate
  - post: /apis/resource.k8s.io/v1/devicetaintrules
    quiet: true
    body: {metadata: {name: $NS}, spec: {deviceSelector: {pool: $NS}, taint: {key: broken, effect: None}}}
  - &rule
    get: /apis/resource.k8s.io/v1/devicetaintrules/$NS
    settle: 15
    only: [status.conditions.*.type, status.conditions.*.status, status.conditions.*.reason, status.conditions.*.observedGeneration]
  - *state
  - {patch: /apis/resource.k8s.io/v1/devicetaintrules/$NS, type: merge, quiet: true, body: {spec: {taint: {key: slow, effect: NoExecute}}}}
  - *rule
  - *state
  - {patch: /apis/resource.k8s.io/v1/devicetaintrules/$NS, type: merge, quiet: true, body: {spec: {taint: {key: broken}}}}
  - *rule
  - *state
