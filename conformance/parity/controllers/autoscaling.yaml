# The mock webhook plays the three metrics APIs. Kubernetes looks at an autoscaler every 15 s, so one case holds them all.
- anchors:
  - &pools /apis/example.com/v1/namespaces/$NS/pools
  - &autoscalers /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers
  - &api {post: /apis/apiregistration.k8s.io/v1/apiservices, quiet: true,
          body: {spec: {service: {namespace: default, name: hook, port: 18443}, caBundle: $CA, groupPriorityMinimum: 100, versionPriority: 100}}}
  - &available {only: [status.conditions.0.status], settle: 2}
  - &pod {post: /api/v1/namespaces/$NS/pods, quiet: true,
          body: {spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}, {name: log, image: log, resources: {requests: {cpu: 100m}}}]}}}
  - &ready {type: merge, quiet: true,
            body: {status: {phase: Running, startTime: "2020-01-01T00:00:00Z", conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:01:00Z"}]}}}
  - &sample {timestamp: "2020-01-02T00:00:00Z", window: 30s,
             containers: [{name: app, usage: {cpu: 150m, memory: 64Mi}}, {name: log, usage: {cpu: 50m, memory: 32Mi}}]}
  - &door {apiVersion: v1, kind: Service, name: door}
  - &atOnce {scaleDown: {stabilizationWindowSeconds: 0}}
  - &pool {post: *pools, quiet: true, body: {apiVersion: example.com/v1, kind: Pool, spec: {replicas: 2}, status: {replicas: 2}}}
  - &autoscaler {post: *autoscalers, quiet: true, body: {spec: {scaleTargetRef: {apiVersion: example.com/v1, kind: Pool}, maxReplicas: 10}}}

- name: autoscalers follow every type of metric
  steps:
  - post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    quiet: true
    body:
      metadata: {name: pools.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {plural: pools, kind: Pool}
        versions:
        - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
           subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .spec.selector}}}
  - {post: /api/v1/namespaces/default/services, body: {metadata: {name: hook}, spec: {ports: [{port: 18443}]}}, quiet: true}
  - {post: /api/v1/namespaces/default/endpoints, body: {metadata: {name: hook}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 18443}]}]}, quiet: true}
  - {<<: *api, edit: {metadata.name: v1beta1.metrics.k8s.io, spec.group: metrics.k8s.io, spec.version: v1beta1}}
  - {<<: *api, edit: {metadata.name: v1beta2.custom.metrics.k8s.io, spec.group: custom.metrics.k8s.io, spec.version: v1beta2}}
  - {<<: *api, edit: {metadata.name: v1beta1.external.metrics.k8s.io, spec.group: external.metrics.k8s.io, spec.version: v1beta1}}
  - {<<: *available, get: /apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io}
  - {<<: *available, get: /apis/apiregistration.k8s.io/v1/apiservices/v1beta2.custom.metrics.k8s.io}
  - {<<: *available, get: /apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io}
  - put: /apis/metrics.k8s.io/v1beta1/namespaces/$NS/pods
    quiet: true
    body:
      apiVersion: metrics.k8s.io/v1beta1
      kind: PodMetricsList
      items:
      - {<<: *sample, metadata: {name: cpu-0, labels: {app: cpu}}}
      - {<<: *sample, metadata: {name: cpu-1, labels: {app: cpu}}}
      - {<<: *sample, metadata: {name: cpu-tolerated-0, labels: {app: cpu-tolerated}}}
      - {<<: *sample, metadata: {name: cpu-tolerated-1, labels: {app: cpu-tolerated}}}
      - {<<: *sample, metadata: {name: cpu-capped-0, labels: {app: cpu-capped}}}
      - {<<: *sample, metadata: {name: cpu-capped-1, labels: {app: cpu-capped}}}
      - {<<: *sample, metadata: {name: cpu-stabilized-0, labels: {app: cpu-stabilized}}}
      - {<<: *sample, metadata: {name: cpu-stabilized-1, labels: {app: cpu-stabilized}}}
      - {<<: *sample, metadata: {name: cpu-down-0, labels: {app: cpu-down}}}
      - {<<: *sample, metadata: {name: cpu-down-1, labels: {app: cpu-down}}}
      - {<<: *sample, metadata: {name: cpu-unmeasured-0, labels: {app: cpu-unmeasured}}}
      - {<<: *sample, metadata: {name: cpu-unmeasured-1, labels: {app: cpu-unmeasured}}}
      - {<<: *sample, metadata: {name: cpu-pending-0, labels: {app: cpu-pending}}}
      - {<<: *sample, metadata: {name: cpu-pending-1, labels: {app: cpu-pending}}}
      - {<<: *sample, metadata: {name: memory-0, labels: {app: memory}}}
      - {<<: *sample, metadata: {name: memory-1, labels: {app: memory}}}
      - {<<: *sample, metadata: {name: memory-no-request-0, labels: {app: memory-no-request}}}
      - {<<: *sample, metadata: {name: memory-no-request-1, labels: {app: memory-no-request}}}
      - {<<: *sample, metadata: {name: container-0, labels: {app: container}}}
      - {<<: *sample, metadata: {name: container-1, labels: {app: container}}}
      - {<<: *sample, metadata: {name: one-broken-up-0, labels: {app: one-broken-up}}}
      - {<<: *sample, metadata: {name: one-broken-up-1, labels: {app: one-broken-up}}}
      - {<<: *sample, metadata: {name: one-broken-down-0, labels: {app: one-broken-down}}}
      - {<<: *sample, metadata: {name: one-broken-down-1, labels: {app: one-broken-down}}}
      - {<<: *sample, metadata: {name: slow-up-0, labels: {app: slow-up}}}
      - {<<: *sample, metadata: {name: slow-up-1, labels: {app: slow-up}}}
      - {<<: *sample, metadata: {name: never-down-0, labels: {app: never-down}}}
      - {<<: *sample, metadata: {name: never-down-1, labels: {app: never-down}}}
  - put: /apis/custom.metrics.k8s.io/v1beta2/namespaces/$NS/pods/*/load
    quiet: true
    body: {apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValueList,
           items: [{describedObject: {name: pods-0}, value: "12"}, {describedObject: {name: pods-1}, value: 15500m}]}
  - put: /apis/custom.metrics.k8s.io/v1beta2/namespaces/$NS/services/door/hits
    quiet: true
    body: {apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValueList, items: [{describedObject: *door, value: "35"}]}
  - put: /apis/external.metrics.k8s.io/v1beta1/namespaces/$NS/queue
    quiet: true
    body: {apiVersion: external.metrics.k8s.io/v1beta1, kind: ExternalMetricValueList, items: [{value: "20"}, {value: "11"}]}
  - {<<: *pod, repeat: 2, edit: {metadata.name: cpu-$I, metadata.labels.app: cpu}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/cpu-$I/status}
  - {<<: *pool, edit: {metadata.name: cpu, spec.selector: app=cpu}}
  - {<<: *autoscaler, edit: {metadata.name: cpu, spec.scaleTargetRef.name: cpu,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: cpu-tolerated-$I, metadata.labels.app: cpu-tolerated}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/cpu-tolerated-$I/status}
  - {<<: *pool, edit: {metadata.name: cpu-tolerated, spec.selector: app=cpu-tolerated}}
  - {<<: *autoscaler, edit: {metadata.name: cpu-tolerated, spec.scaleTargetRef.name: cpu-tolerated,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 95}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: cpu-capped-$I, metadata.labels.app: cpu-capped}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/cpu-capped-$I/status}
  - {<<: *pool, edit: {metadata.name: cpu-capped, spec.selector: app=cpu-capped}}
  - {<<: *autoscaler, edit: {metadata.name: cpu-capped, spec.scaleTargetRef.name: cpu-capped,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}], spec.maxReplicas: 3}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: cpu-stabilized-$I, metadata.labels.app: cpu-stabilized}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/cpu-stabilized-$I/status}
  - {<<: *pool, edit: {metadata.name: cpu-stabilized, spec.selector: app=cpu-stabilized}}
  - {<<: *autoscaler, edit: {metadata.name: cpu-stabilized, spec.scaleTargetRef.name: cpu-stabilized,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 400}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: cpu-down-$I, metadata.labels.app: cpu-down}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/cpu-down-$I/status}
  - {<<: *pool, edit: {metadata.name: cpu-down, spec.selector: app=cpu-down}}
  - {<<: *autoscaler, edit: {metadata.name: cpu-down, spec.scaleTargetRef.name: cpu-down,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 400}}}], spec.behavior: *atOnce}}
  - {<<: *pod, repeat: 3, edit: {metadata.name: cpu-unmeasured-$I, metadata.labels.app: cpu-unmeasured}}
  - {<<: *ready, repeat: 3, patch: /api/v1/namespaces/$NS/pods/cpu-unmeasured-$I/status}
  - {<<: *pool, edit: {metadata.name: cpu-unmeasured, spec.selector: app=cpu-unmeasured, spec.replicas: 3}}
  - {<<: *autoscaler, edit: {metadata.name: cpu-unmeasured, spec.scaleTargetRef.name: cpu-unmeasured,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 400}}}], spec.behavior: *atOnce}}
  - {<<: *pod, repeat: 3, edit: {metadata.name: cpu-pending-$I, metadata.labels.app: cpu-pending}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/cpu-pending-$I/status}
  - {<<: *pool, edit: {metadata.name: cpu-pending, spec.selector: app=cpu-pending, spec.replicas: 3}}
  - {<<: *autoscaler, edit: {metadata.name: cpu-pending, spec.scaleTargetRef.name: cpu-pending,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: memory-$I, metadata.labels.app: memory}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/memory-$I/status}
  - {<<: *pool, edit: {metadata.name: memory, spec.selector: app=memory}}
  - {<<: *autoscaler, edit: {metadata.name: memory, spec.scaleTargetRef.name: memory,
      spec.metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 64Mi}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: memory-no-request-$I, metadata.labels.app: memory-no-request}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/memory-no-request-$I/status}
  - {<<: *pool, edit: {metadata.name: memory-no-request, spec.selector: app=memory-no-request}}
  - {<<: *autoscaler, edit: {metadata.name: memory-no-request, spec.scaleTargetRef.name: memory-no-request,
      spec.metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: container-$I, metadata.labels.app: container}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/container-$I/status}
  - {<<: *pool, edit: {metadata.name: container, spec.selector: app=container}}
  - {<<: *autoscaler, edit: {metadata.name: container, spec.scaleTargetRef.name: container,
      spec.metrics: [{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 100}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: pods-$I, metadata.labels.app: pods}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/pods-$I/status}
  - {<<: *pool, edit: {metadata.name: pods, spec.selector: app=pods}}
  - {<<: *autoscaler, edit: {metadata.name: pods, spec.scaleTargetRef.name: pods,
      spec.metrics: [{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: "10"}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: object-$I, metadata.labels.app: object}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/object-$I/status}
  - {<<: *pool, edit: {metadata.name: object, spec.selector: app=object}}
  - {<<: *autoscaler, edit: {metadata.name: object, spec.scaleTargetRef.name: object,
      spec.metrics: [{type: Object, object: {describedObject: *door, metric: {name: hits}, target: {type: Value, value: "20"}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: object-average-$I, metadata.labels.app: object-average}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/object-average-$I/status}
  - {<<: *pool, edit: {metadata.name: object-average, spec.selector: app=object-average}}
  - {<<: *autoscaler, edit: {metadata.name: object-average, spec.scaleTargetRef.name: object-average,
      spec.metrics: [{type: Object, object: {describedObject: *door, metric: {name: hits}, target: {type: AverageValue, averageValue: "10"}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: external-$I, metadata.labels.app: external}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/external-$I/status}
  - {<<: *pool, edit: {metadata.name: external, spec.selector: app=external}}
  - {<<: *autoscaler, edit: {metadata.name: external, spec.scaleTargetRef.name: external,
      spec.metrics: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "25"}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: external-average-$I, metadata.labels.app: external-average}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/external-average-$I/status}
  - {<<: *pool, edit: {metadata.name: external-average, spec.selector: app=external-average}}
  - {<<: *autoscaler, edit: {metadata.name: external-average, spec.scaleTargetRef.name: external-average,
      spec.metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "13"}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: one-broken-up-$I, metadata.labels.app: one-broken-up}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/one-broken-up-$I/status}
  - {<<: *pool, edit: {metadata.name: one-broken-up, spec.selector: app=one-broken-up}}
  - {<<: *autoscaler, edit: {metadata.name: one-broken-up, spec.scaleTargetRef.name: one-broken-up,
      spec.metrics: [{type: External, external: {metric: {name: absent}, target: {type: Value, value: "1"}}}, {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: one-broken-down-$I, metadata.labels.app: one-broken-down}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/one-broken-down-$I/status}
  - {<<: *pool, edit: {metadata.name: one-broken-down, spec.selector: app=one-broken-down}}
  - {<<: *autoscaler, edit: {metadata.name: one-broken-down, spec.scaleTargetRef.name: one-broken-down,
      spec.metrics: [{type: External, external: {metric: {name: absent}, target: {type: Value, value: "1"}}}, {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 400}}}], spec.behavior: *atOnce}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: slow-up-$I, metadata.labels.app: slow-up}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/slow-up-$I/status}
  - {<<: *pool, edit: {metadata.name: slow-up, spec.selector: app=slow-up}}
  - {<<: *autoscaler, edit: {metadata.name: slow-up, spec.scaleTargetRef.name: slow-up,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 10}}}], spec.behavior.scaleUp.policies: [{type: Pods, value: 1, periodSeconds: 600}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: never-down-$I, metadata.labels.app: never-down}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/never-down-$I/status}
  - {<<: *pool, edit: {metadata.name: never-down, spec.selector: app=never-down}}
  - {<<: *autoscaler, edit: {metadata.name: never-down, spec.scaleTargetRef.name: never-down,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 400}}}], spec.behavior.scaleDown: {selectPolicy: Disabled, stabilizationWindowSeconds: 0}}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: stopped-$I, metadata.labels.app: stopped}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/stopped-$I/status}
  - {<<: *pool, edit: {metadata.name: stopped, spec.selector: app=stopped, spec.replicas: 0}}
  - {<<: *autoscaler, edit: {metadata.name: stopped, spec.scaleTargetRef.name: stopped,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}
  - {<<: *pod, repeat: 2, edit: {metadata.name: no-selector-$I, metadata.labels.app: no-selector}}
  - {<<: *ready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/no-selector-$I/status}
  - {<<: *pool, edit: {metadata.name: no-selector, spec.selector: ""}}
  - {<<: *autoscaler, edit: {metadata.name: no-selector, spec.scaleTargetRef.name: no-selector,
      spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}
  - {<<: *autoscaler, edit: {metadata.name: no-target, spec.scaleTargetRef.name: absent}}
  - {get: *autoscalers, settle: 32, only: [items.*.metadata.name, items.*.status.conditions.*.reason]}
  - {get: *pools, only: [items.*.metadata.name, items.*.spec.replicas]}
  - {get: *autoscalers, only: [items.*.status.currentReplicas, items.*.status.desiredReplicas, items.*.status.observedGeneration,
                               items.*.status.conditions.*.type, items.*.status.conditions.*.status]}
  - {get: *autoscalers, only: [items.*.status.currentMetrics]}
