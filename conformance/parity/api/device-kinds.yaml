# The rules across fields of the kinds for dynamic resource allocation.
- since: "1.36"
  anchors:
  - &pool {driver: a.example.com, nodeName: a, pool: {name: a, resourceSliceCount: 1}}
  - &slice {post: "/apis/resource.k8s.io/v1/resourceslices?dryRun=All", body: {metadata: {name: a}, spec: {<<: *pool, devices: [{name: a}]}}, only: [details]}
  - &shared {<<: *slice, body: {metadata: {name: a}, spec: {<<: *pool, devices: [{name: a, allowMultipleAllocations: true, capacity: {a: {}}}]}}}
  - &one {value: "1"}
  - &taint {key: a, effect: NoSchedule}
  - &counters {a: *one}
  - &many-counters {c0: *one, c1: *one, c2: *one, c3: *one, c4: *one, c5: *one, c6: *one, c7: *one, c8: *one, c9: *one, c10: *one, c11: *one, c12: *one, c13: *one, c14: *one, c15: *one, c16: *one, c17: *one, c18: *one, c19: *one, c20: *one, c21: *one, c22: *one, c23: *one, c24: *one, c25: *one, c26: *one, c27: *one, c28: *one, c29: *one, c30: *one, c31: *one, c32: *one}
  - &many-devices [{name: d0}, {name: d1}, {name: d2}, {name: d3}, {name: d4}, {name: d5}, {name: d6}, {name: d7}, {name: d8}, {name: d9}, {name: d10}, {name: d11}, {name: d12}, {name: d13}, {name: d14}, {name: d15}, {name: d16}, {name: d17}, {name: d18}, {name: d19}, {name: d20}, {name: d21}, {name: d22}, {name: d23}, {name: d24}, {name: d25}, {name: d26}, {name: d27}, {name: d28}, {name: d29}, {name: d30}, {name: d31}, {name: d32}, {name: d33}, {name: d34}, {name: d35}, {name: d36}, {name: d37}, {name: d38}, {name: d39}, {name: d40}, {name: d41}, {name: d42}, {name: d43}, {name: d44}, {name: d45}, {name: d46}, {name: d47}, {name: d48}, {name: d49}, {name: d50}, {name: d51}, {name: d52}, {name: d53}, {name: d54}, {name: d55}, {name: d56}, {name: d57}, {name: d58}, {name: d59}, {name: d60}, {name: d61}, {name: d62}, {name: d63}, {name: d64}]
  - &claim
    post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims?dryRun=All
    body: {metadata: {name: a}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}
    only: [details, spec]
  - &status {patch: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/a/status, type: merge, only: [details, status]}
  - &device {driver: a.example.com, pool: a, device: a}
  - &first {<<: *device, shareID: 0a1b2c3d-0000-4000-8000-000000000001}
  - &second {<<: *device, shareID: 0a1b2c3d-0000-4000-8000-000000000002}
  - &rule {patch: /apis/resource.k8s.io/v1/devicetaintrules/a, type: merge, only: [details, spec, metadata.generation]}

- name: the limits of a slice
  steps:
  - {<<: *slice, edit: {spec.devices: *many-devices}}
  - {<<: *slice, edit: {spec.devices: *many-devices, spec.devices.0.taints: [*taint]}, code: 422}
  - {<<: *slice, edit: {spec.devices: *many-devices, spec.devices.0.consumesCounters: [{counterSet: a, counters: *counters}]}, code: 422}
  - {<<: *slice, edit: {spec.devices.0.taints: [*taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint, *taint]}, code: 422}
  - {<<: *slice, edit: {spec.devices.0.consumesCounters: [{counterSet: a, counters: *many-counters}]}, code: 422}
  - {<<: *slice, edit: {spec.devices: null, spec.sharedCounters: [{name: a, counters: *many-counters}]}, code: 422}
  - {<<: *slice, edit: {spec.devices.0.bindingConditions: [A, B], spec.devices.0.bindingFailureConditions: [C, B]}, code: 422}
  - {<<: *slice, edit: {spec.devices.0.capacity: {a/b/c: *one}}}
  - {<<: *slice, edit: {spec.devices.0.capacity: {/a: *one}}, code: 422}
  - {<<: *slice, edit: {spec.devices.0.capacity: {a: *one, a.example.com/a: *one}}}
  - {<<: *slice, edit: {spec.driver: A.example.com}}

- name: the policy for requests of a capacity
  steps:
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "30"}}}}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "2", validValues: ["2"], validRange: {min: "2"}}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "2", validValues: ["4", "2"]}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "2", validValues: ["2", 2000m]}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "2", validValues: ["2", "21"]}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "2", validValues: ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10"]}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: 100m, validValues: [100m, 200m]}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "20", validRange: {min: "20", step: "1"}}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "4", validRange: {min: "1", max: "10", step: "3"}}}}}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: "3", validRange: {min: "1", max: "9", step: "3"}}}}, code: 422}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: 300m, validRange: {min: 100m, max: 900m, step: 200m}}}}}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: 200m, validRange: {min: 100m, step: 200m}}}}}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: "20", requestPolicy: {default: 1500u, validRange: {min: 500u}}}}}
  - {<<: *shared, edit: {spec.devices.0.capacity.a: {value: 2E, requestPolicy: {default: 1E, validRange: {min: 500m, step: 500m}}}}}

- name: lists as attributes
  since: "1.38"
  steps:
  - {<<: *slice, edit: {spec.devices.0.attributes: {a: {ints: &48 [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47]}}}}
  - {<<: *slice, edit: {spec.devices.0.attributes: {a: {ints: *48}, b: {int: 1}}}, code: 422}
  - {<<: *slice, edit: {spec.devices.0.attributes: {a: {ints: []}}}, code: 422, only: [reason]}
  - {<<: *slice, edit: {spec.devices: *many-devices, spec.devices.0.attributes: {a: {ints: [1]}}}, code: 422}
  - {<<: *slice, edit: {spec.skipNodeOperations: [NodePrepareResources, "*"]}}

- name: the constraints and tolerations of a claim
  steps:
  - {<<: *claim, edit: {spec.devices.constraints: [{matchAttribute: a.com/a, distinctAttribute: a.com/b}]}}
  - {<<: *claim, edit: {spec.devices.constraints: [{matchAttribute: a/b/c}]}, code: 422}
  - {<<: *claim, edit: {spec.devices.requests.0.exactly.tolerations: [{operator: Exists}, {key: a, effect: None}]}}
  - {<<: *claim, edit: {spec.devices.requests.0.exactly.tolerations: [{key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}, {key: a}]}, code: 422}
  - {<<: *claim, edit: {spec.devices.requests.0.exactly.capacity: {requests: {c0: "1", c1: "1", c2: "1", c3: "1", c4: "1", c5: "1", c6: "1", c7: "1", c8: "1", c9: "1", c10: "1", c11: "1", c12: "1", c13: "1", c14: "1", c15: "1", c16: "1", c17: "1", c18: "1", c19: "1", c20: "1", c21: "1", c22: "1", c23: "1", c24: "1", c25: "1", c26: "1", c27: "1", c28: "1", c29: "1", c30: "1", c31: "1", c32: "1"}}}}

- name: each share of a device has its own status
  steps:
  - {<<: *claim, post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims}
  - <<: *status
    body: {status: {allocation: {devices: {results: [{<<: *first, request: a}, {<<: *second, request: a}]}}, devices: [*first, *second]}}
  - {<<: *status, body: {status: {devices: [*first, *first]}}, code: 422}
  - {<<: *status, body: {status: {devices: [*device]}}, code: 422}
  - {<<: *status, body: {status: {allocation: null}}}

- name: the time of a taint follows its effect
  since: "1.37"
  steps:
  - {post: /apis/resource.k8s.io/v1/devicetaintrules, body: {metadata: {name: a}, spec: {taint: {<<: *taint, timeAdded: "2020-01-01T00:00:00Z"}}}}
  - {<<: *rule, body: {spec: {taint: {value: b}}}}
  - {<<: *rule, body: {spec: {taint: {effect: None, timeAdded: "2021-01-01T00:00:00Z"}}}}
  - {<<: *rule, body: {spec: {taint: {effect: NoExecute}}}}
  - {<<: *rule, body: {spec: {deviceSelector: {}}}}
  - {<<: *rule, body: {spec: {deviceSelector: {all: true}}}}

- name: the name of a class's extended resource
  steps:
  - &class {post: "/apis/resource.k8s.io/v1/deviceclasses?dryRun=All", body: {metadata: {name: a}, spec: {extendedResourceName: example.com/a}}, only: [details, spec]}
  - {<<: *class, edit: {spec.extendedResourceName: deviceclass.resource.kubernetes.io/a}, code: 422}
  - {<<: *class, edit: {spec.extendedResourceName: requests.example.com/a}, code: 422}

- name: the features that a node declares are sorted
  steps:
  - &node {post: "/api/v1/nodes?dryRun=All", body: {metadata: {name: a}, status: {declaredFeatures: [A, B/C, B/d1]}}, only: [details, status.declaredFeatures]}
  - {<<: *node, edit: {status.declaredFeatures: [B, A]}, code: 422}
  - {<<: *node, edit: {status.declaredFeatures: [A/B/C]}}

- name: how many may turn off preemption on a node
  since: "1.38"
  steps:
  - {<<: *node, body: {metadata: {name: a}, spec: {podPreemptionPolicy: {disableResizePreemption: [a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19]}}}}
  - {<<: *node, body: {metadata: {name: a}, spec: {podPreemptionPolicy: {disableResizePreemption: [a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20]}}}, code: 422}
