# Where controllers meet: DaemonSets and their history, CronJobs and Jobs, budgets and evictions, quotas and slices.
- anchors:
  - &pods /api/v1/namespaces/$NS/pods
  - &ds /apis/apps/v1/namespaces/$NS/daemonsets/web
  - &tick /apis/batch/v1/namespaces/$NS/cronjobs/tick
  - &containers [{name: app, image: app}]
  - &workload {metadata: {name: web},
               spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web, version: one}}, spec: {containers: *containers}}}}
  - &merge {type: merge, quiet: true}
  - &node {post: /api/v1/nodes, body: {metadata: {name: $NS, labels: {pool: $NS}}, status: {conditions: [{type: Ready, status: "True"}]}}, quiet: true}
  - &untaint {<<: *merge, patch: /api/v1/nodes/$NS, body: {spec: {taints: null}}}
  - &daemonSet {post: /apis/apps/v1/namespaces/$NS/daemonsets, body: *workload, edit: {spec.template.spec.nodeSelector: {pool: $NS}}, quiet: true}
  - &dsStatus {get: *ds, only: [status, metadata.annotations], settle: true}
  - &count {get: *pods, only: [items.#], save: {A: items.0.metadata.name}, settle: true}
  - &versions {get: *pods, only: [items.*.metadata.labels.version, items.*.metadata.labels.pod-template-generation], settle: true}
  - &pod {post: *pods, quiet: true, body: {metadata: {name: a, labels: {app: web}}, spec: {nodeName: $NS, containers: *containers}}}
  - &ready {<<: *merge, patch: /api/v1/namespaces/$NS/pods/a/status,
            body: {status: {phase: Running, podIP: 10.0.0.1, podIPs: [{ip: 10.0.0.1}], conditions: [{type: Ready, status: "True"}]}}}
  - &readyB {<<: *ready, patch: /api/v1/namespaces/$NS/pods/b/status}
  - &cronJob {post: /apis/batch/v1/namespaces/$NS/cronjobs, quiet: true,
              body: {metadata: {name: tick}, spec: {schedule: "@yearly", suspend: true, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}}}}}
  - &rewind {<<: *merge, patch: /apis/batch/v1/namespaces/$NS/cronjobs/tick/status, body: {status: {lastScheduleTime: "2020-01-01T00:00:00Z"}}}
  - &resume {<<: *merge, patch: *tick, body: {spec: {suspend: false}}}
  - &jobs {get: /apis/batch/v1/namespaces/$NS/jobs, only: [items.#], save: {JOB: items.0.metadata.name}, settle: 3}
  - &cronStatus {get: *tick, only: [status.active.*.kind, status.lastScheduleTime], settle: 3}
  - &budget {post: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets, quiet: true, body: {metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, minAvailable: 1}}}
  - &allowed {get: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/web, only: [status], ignore: [status.conditions.*.message], settle: true}
  - &evict {post: /api/v1/namespaces/$NS/pods/a/eviction, body: {apiVersion: policy/v1, kind: Eviction, metadata: {name: a}}, only: [reason, details.causes]}
  - &quota {post: /api/v1/namespaces/$NS/resourcequotas, quiet: true, body: {metadata: {name: q}, spec: {hard: {services.nodeports: "2", services.loadbalancers: "1"}}}}
  - &usage {get: /api/v1/namespaces/$NS/resourcequotas/q, only: [status], settle: true}
  - &service {post: /api/v1/namespaces/$NS/services, body: {metadata: {name: web}, spec: {selector: {app: web}, ports: [{name: a, port: 80}]}}, quiet: true}
  - &reshape {<<: *merge, patch: /api/v1/namespaces/$NS/services/web}
  - &slices {get: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices, settle: true, sort: true,
             only: [items.*.ports, items.*.endpoints.*.conditions, items.*.endpoints.*.targetRef.name, items.*.endpoints.*.zone, items.*.endpoints.*.hints]}
  - &endpoints {get: /api/v1/namespaces/$NS/endpoints/web, settle: true, sort: true,
                only: [subsets.*.ports, subsets.*.addresses.*.targetRef.name, subsets.*.notReadyAddresses.*.targetRef.name]}

- name: a DaemonSet on the host's network, with no history
  steps:
  - *node
  - *untaint
  - {<<: *daemonSet, edit: {spec.template.spec.nodeSelector: {pool: $NS}, spec.template.spec.hostNetwork: true, spec.revisionHistoryLimit: 0}}
  - {get: *pods, only: [items.*.spec.tolerations], sort: true, settle: true}
  - {<<: *merge, patch: *ds, body: {spec: {template: {metadata: {labels: {version: two}}}}}}
  - *versions
  - *dsStatus
  - {get: /apis/apps/v1/namespaces/$NS/controllerrevisions, only: [items.*.revision, items.*.data], settle: true}
- name: a CronJob forgets a Job that is deleted
  steps:
  - *cronJob
  - *rewind
  - *resume
  - *jobs
  - *cronStatus
  - {delete: "/apis/batch/v1/namespaces/$NS/jobs/$JOB?propagationPolicy=Background", quiet: true}
  - *cronStatus
  - *jobs
- name: a CronJob that is past its starting deadline makes no Job
  steps:
  - {<<: *cronJob, edit: {spec.startingDeadlineSeconds: 10}}
  - *rewind
  - *resume
  - {sleep: 0.5}
  - *jobs
  - *cronStatus
- name: an eviction spends the budget until the pod is seen to go
  steps:
  - *node
  - *pod
  - {<<: *pod, edit: {metadata.name: b}}
  - *ready
  - *readyB
  - *budget
  - *allowed
  - *evict
  - *allowed
  - {<<: *evict, post: /api/v1/namespaces/$NS/pods/b/eviction, edit: {metadata.name: b}, code: 429}
  - {get: /api/v1/namespaces/$NS/pods/a, only: [status.conditions.*.type, status.conditions.*.reason, metadata.deletionGracePeriodSeconds]}
- name: an unready pod is evicted only if the budget says so
  steps:
  - *node
  - *pod
  - {<<: *ready, edit: {status.conditions.0.status: "False"}}
  - *budget
  - *allowed
  - {<<: *evict, code: 429}
  - {<<: *merge, patch: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/web, body: {spec: {unhealthyPodEvictionPolicy: AlwaysAllow}}}
  - *allowed
  - *evict
- name: a quota follows a Service through its types
  steps:
  - *quota
  - *usage
  - {<<: *service, edit: {spec.type: LoadBalancer, spec.allocateLoadBalancerNodePorts: false}}
  - *usage
  - {<<: *reshape, body: {spec: {type: NodePort, ports: [{name: a, port: 1}, {name: b, port: 2}, {name: c, port: 3}]}}, code: 403}
  - {<<: *reshape, body: {spec: {type: NodePort}}}
  - *usage
  - {<<: *reshape, body: {spec: {type: ClusterIP}}}
  - *usage
- name: two pods with one address are both listed
  steps:
  - *node
  - *pod
  - {<<: *pod, edit: {metadata.name: b}}
  - *ready
  - {<<: *readyB, edit: {status.conditions.0.status: "False"}}
  - *service
  - *slices
  - *endpoints
- name: ports that share a target, or name one of another protocol
  steps:
  - *node
  - {<<: *pod, edit: {spec.containers.0.ports: [{name: dns, containerPort: 53}]}}
  - *ready
  - {<<: *service, edit: {spec.ports: [{name: a, port: 1, targetPort: 53}, {name: b, port: 2, targetPort: dns}, {name: c, port: 2, targetPort: dns, protocol: UDP}]}}
  - *slices
  - *endpoints
- name: an endpoint follows its pod's address and its node's zone
  steps:
  - *node
  - *pod
  - *ready
  - {<<: *service, edit: {spec.trafficDistribution: PreferSameZone}}
  - *slices
  - {<<: *merge, patch: /api/v1/nodes/$NS, body: {metadata: {labels: {topology.kubernetes.io/zone: z}}}}
  - {sleep: 0.5}
  - {<<: *ready, edit: {status.podIP: 10.0.0.2, status.podIPs.0.ip: 10.0.0.2}}
  - *slices
  - {get: /api/v1/namespaces/$NS/endpoints/web, only: [subsets.*.addresses.*.ip], settle: true}
- name: a Service made again gets slices of its own
  steps:
  - *node
  - *pod
  - *ready
  - *service
  - *slices
  - {delete: /api/v1/namespaces/$NS/services/web, quiet: true}
  - {<<: *service, edit: {spec.ports.0.port: 81}}
  - {<<: *slices, settle: 3}
  - *endpoints
