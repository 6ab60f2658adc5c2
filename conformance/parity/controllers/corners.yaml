# Ownership, workloads and endpoints where two features meet. Each case reports its pods' status.
- anchors:
  - &pods /api/v1/namespaces/$NS/pods
  - &maps /api/v1/namespaces/$NS/configmaps
  - &deploy /apis/apps/v1/namespaces/$NS/deployments/web
  - &sts /apis/apps/v1/namespaces/$NS/statefulsets/web
  - &work /apis/batch/v1/namespaces/$NS/jobs/work
  - &containers [{name: app, image: app}]
  - &workload {metadata: {name: web},
               spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web, version: one}}, spec: {containers: *containers}}}}
  - &deployment {post: /apis/apps/v1/namespaces/$NS/deployments, body: *workload, quiet: true}
  - &statefulSet {post: /apis/apps/v1/namespaces/$NS/statefulsets, body: *workload, quiet: true}
  - &job {post: /apis/batch/v1/namespaces/$NS/jobs, quiet: true,
          body: {metadata: {name: work}, spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}}}
  - &merge {type: merge, quiet: true}
  - &toTwo {<<: *merge, body: {spec: {template: {metadata: {labels: {version: two}}}}}}
  - &count {get: *pods, only: [items.#], save: {A: items.0.metadata.name, B: items.1.metadata.name}, settle: true}
  - &names {get: *pods, only: [items.*.metadata.name, items.*.metadata.labels.version, items.*.metadata.ownerReferences.*.kind], settle: true}
  - &readyA {<<: *merge, patch: /api/v1/namespaces/$NS/pods/$A/status,
             body: {status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}
  - &succeedA {<<: *readyA, body: {status: {phase: Succeeded}}}
  - &failA {<<: *readyA, body: {status: {phase: Failed}}}
  - &sets {get: /apis/apps/v1/namespaces/$NS/replicasets, settle: true, sort: true,
           only: [items.*.spec.replicas, items.*.spec.minReadySeconds, items.*.metadata.annotations, items.*.metadata.ownerReferences.*.kind]}
  - &rollout {get: *deploy, only: [metadata.annotations, status], sort: true, settle: true,
              ignore: [status.observedGeneration, status.conditions.*.message, status.conditions.*.lastUpdateTime, status.conditions.*.lastTransitionTime]}
  - &stsStatus {get: *sts, only: [status], ignore: [status.currentRevision, status.updateRevision], settle: true}
  - &revisions {get: /apis/apps/v1/namespaces/$NS/controllerrevisions, only: [items.*.revision, items.*.metadata.labels.version], sort: true, settle: true}
  - &jobStatus {get: *work, only: [status], sort: true, settle: 3,
                ignore: [status.uncountedTerminatedPods, status.conditions.*.message, status.conditions.*.lastProbeTime, status.conditions.*.lastTransitionTime]}
  - &owner {post: *maps, body: {metadata: {name: owner, labels: {case: x}}}, save: {OWNER: metadata.uid}, quiet: true}
  - &ref {apiVersion: v1, kind: ConfigMap, name: owner, uid: $OWNER, blockOwnerDeletion: true}
  - &child {post: *maps, body: {metadata: {name: child, labels: {case: x}, ownerReferences: [*ref]}}, save: {CHILD: metadata.uid}, quiet: true}
  - &family {get: "/api/v1/namespaces/$NS/configmaps?labelSelector=case", settle: true,
             only: [items.*.metadata.name, items.*.metadata.finalizers, items.*.metadata.ownerReferences.*.name, items.*.metadata.deletionGracePeriodSeconds]}
  - &foreground {delete: "/api/v1/namespaces/$NS/configmaps/owner?propagationPolicy=Foreground", quiet: true}
  - &service {post: /api/v1/namespaces/$NS/services, body: {metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}, quiet: true}
  - &slices {get: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices, settle: true, sort: true, only: [items.*.metadata.labels, items.*.ports, items.*.endpoints]}
  - &endpoints {get: /api/v1/namespaces/$NS/endpoints/web, settle: true, only: [metadata.labels, metadata.annotations.note, subsets]}
  - &byHand {post: /api/v1/namespaces/$NS/endpoints, quiet: true, body: {metadata: {name: web}, subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]}}

- name: foreground deletion passes down to grandchildren
  steps:
  - *owner
  - *child
  - {<<: *child, save: {}, edit: {metadata.name: grandchild, metadata.finalizers: [example.com/hold], metadata.ownerReferences: [{<<: *ref, name: child, uid: $CHILD}]}}
  - *family
  - *foreground
  - *family
  - {<<: *merge, patch: /api/v1/namespaces/$NS/configmaps/grandchild, body: {metadata: {ownerReferences: [{<<: *ref, name: child, uid: $CHILD, blockOwnerDeletion: false}]}}}
  - *family
- name: two objects that own each other are deleted in the foreground
  steps:
  - *owner
  - *child
  - {<<: *merge, patch: /api/v1/namespaces/$NS/configmaps/owner, body: {metadata: {ownerReferences: [{<<: *ref, name: child, uid: $CHILD}]}}}
  - *family
  - *foreground
  - *family
- name: a child with another owner only loses the one deleted in the foreground
  steps:
  - *owner
  - {<<: *owner, edit: {metadata.name: other}, save: {OTHER: metadata.uid}}
  - {<<: *child, edit: {metadata.ownerReferences: [*ref, {<<: *ref, name: other, uid: $OTHER}]}}
  - *family
  - *foreground
  - *family
- name: a collected child with the orphan finalizer leaves its own children
  steps:
  - *owner
  - {<<: *child, edit: {metadata.finalizers: [orphan]}}
  - {<<: *child, save: {}, edit: {metadata.name: grandchild, metadata.ownerReferences: [{<<: *ref, name: child, uid: $CHILD}]}}
  - *family
  - {delete: /api/v1/namespaces/$NS/configmaps/owner, quiet: true}
  - *family
- name: references that do not lead to their owner
  steps:
  - *owner
  - {post: /api/v1/namespaces/default/configmaps, body: {metadata: {name: $NS}}, save: {FAR: metadata.uid}, quiet: true}
  - {<<: *child, edit: {metadata.name: unserved, metadata.ownerReferences: [{<<: *ref, apiVersion: example.com/v1, uid: a}]}}
  - {<<: *child, edit: {metadata.name: elsewhere, metadata.ownerReferences: [{<<: *ref, name: $NS, uid: $FAR}]}}
  - {<<: *child, edit: {metadata.name: half, metadata.ownerReferences: [*ref, {<<: *ref, name: gone, uid: b}]}}
  - *family
- name: a deleted Job orphans its pods unless it is told otherwise
  steps:
  - *job
  - *count
  - {delete: *work, only: [kind, metadata.finalizers]}
  - {get: *pods, only: [items.*.metadata.ownerReferences, items.*.metadata.finalizers], settle: 3}
- name: a Deployment made again adopts its orphaned ReplicaSet
  steps:
  - {<<: *deployment, edit: {metadata.annotations: {kubernetes.io/change-cause: first, note: a}}}
  - *count
  - {delete: "/apis/apps/v1/namespaces/$NS/deployments/web?propagationPolicy=Orphan", quiet: true}
  - *sets
  - {get: *deploy, settle: true, quiet: true, code: 404}
  - {<<: *deployment, edit: {spec.replicas: 2, spec.minReadySeconds: 1}}
  - *sets
  - *rollout
- name: a Deployment that starts paused or empty
  steps:
  - {<<: *deployment, edit: {spec.paused: true}}
  - *rollout
  - *sets
  - {<<: *merge, patch: *deploy, body: {spec: {paused: false, replicas: 0}}}
  - *rollout
  - {<<: *toTwo, patch: *deploy}
  - *sets
  - *rollout
- name: a Deployment without a deadline has no progress condition
  steps:
  - {<<: *deployment, edit: {spec.replicas: 3, spec.progressDeadlineSeconds: 2147483647, spec.strategy.rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}}
  - *rollout
  - {<<: *toTwo, patch: *deploy}
  - *sets
  - *rollout
- name: a rollback is noted on the ReplicaSet
  steps:
  - {<<: *deployment, edit: {spec.replicas: 0}}
  - *sets
  - {<<: *toTwo, patch: *deploy}
  - *sets
  - {<<: *toTwo, patch: *deploy, edit: {spec.template.metadata.labels.version: one, metadata.annotations: {note: back}}}
  - *sets
- name: a StatefulSet moves its first ordinal and replaces a pod that ended
  steps:
  - {<<: *statefulSet, edit: {spec.replicas: 2, spec.podManagementPolicy: Parallel}}
  - *names
  - *stsStatus
  - {<<: *merge, patch: *sts, body: {spec: {ordinals: {start: 1}}}}
  - *names
  - {<<: *succeedA, patch: /api/v1/namespaces/$NS/pods/web-1/status}
  - {get: *pods, only: [items.*.status.phase, items.*.spec.hostname, items.*.spec.subdomain], settle: true}
- name: a StatefulSet is stuck behind an unready pod, and goes back to an old revision
  steps:
  - {<<: *statefulSet, edit: {spec.replicas: 2}}
  - *names
  - {<<: *toTwo, patch: *sts}
  - *stsStatus
  - *names
  - {<<: *toTwo, patch: *sts, edit: {spec.template.metadata.labels.version: one}}
  - *revisions
  - *stsStatus
- name: a StatefulSet made again adopts its pods and history
  steps:
  - *statefulSet
  - *names
  - {delete: "/apis/apps/v1/namespaces/$NS/statefulsets/web?propagationPolicy=Orphan", quiet: true}
  - *names
  - {get: *sts, settle: true, quiet: true, code: 404}
  - *statefulSet
  - *names
  - *revisions
  - *stsStatus
- name: a Job with nothing to do
  steps:
  - {<<: *job, edit: {spec.completions: 0}}
  - *jobStatus
- name: a Job without parallelism waits, and a work queue ends after its first success
  steps:
  - {<<: *job, edit: {spec.parallelism: 0}}
  - *jobStatus
  - {<<: *merge, patch: *work, body: {spec: {parallelism: 2}}}
  - *count
  - *succeedA
  - *jobStatus
  - {<<: *failA, patch: /api/v1/namespaces/$NS/pods/$B/status}
  - *jobStatus
- name: a Job counts restarts against its backoff limit
  steps:
  - {<<: *job, edit: {spec.backoffLimit: 2, spec.template.spec.restartPolicy: OnFailure}}
  - *count
  - {<<: *readyA, edit: {status.containerStatuses: [{name: app, restartCount: 2}]}}
  - *jobStatus
- name: a deleted pod of a Job counts as failed
  steps:
  - {<<: *job, edit: {spec.backoffLimit: 0}}
  - *count
  - {delete: /api/v1/namespaces/$NS/pods/$A, quiet: true}
  - *jobStatus
- name: an indexed Job shrinks
  steps:
  - {<<: *job, edit: {spec.completionMode: Indexed, spec.completions: 3, spec.parallelism: 3}}
  - *count
  - {<<: *succeedA, patch: /api/v1/namespaces/$NS/pods/$B/status}
  - *jobStatus
  - {<<: *merge, patch: *work, body: {spec: {completions: 1, parallelism: 1}}}
  - *jobStatus
- name: a failure that a policy ignores is noted on the index's next pod
  steps:
  - {<<: *job, edit: {spec.completionMode: Indexed, spec.completions: 1, spec.backoffLimitPerIndex: 1, spec.podFailurePolicy.rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}
  - *count
  - {<<: *failA, edit: {status.conditions: [{type: DisruptionTarget, status: "True"}, {type: Ready, status: "False", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}
  - {get: "/api/v1/namespaces/$NS/pods?fieldSelector=status.phase%3DPending", only: [items.*.metadata.annotations], settle: 3}
  - *jobStatus
- name: a Service with a selector takes over Endpoints that were there first
  steps:
  - {<<: *byHand, edit: {metadata.labels: {a: b}, metadata.annotations: {note: kept}}}
  - *service
  - *endpoints
  - *slices
- name: a Service's labels cannot displace a slice's own
  steps:
  - {<<: *service, edit: {metadata.labels: {kubernetes.io/service-name: other, endpointslice.kubernetes.io/managed-by: me, service.kubernetes.io/headless: "", endpoints.kubernetes.io/managed-by: me}}}
  - *slices
  - *endpoints
- name: a slice that is given to another manager is left alone
  steps:
  - *service
  - {<<: *slices, save: {SLICE: items.0.metadata.name}}
  - {<<: *merge, patch: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/$SLICE, body: {metadata: {labels: {endpointslice.kubernetes.io/managed-by: me}}}}
  - {sleep: 1}
  - {get: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/$SLICE, only: [metadata.labels, metadata.generation]}
- name: a mirror merges repeated addresses and subsets, and needs no ports
  steps:
  - {<<: *service, edit: {spec.selector: null, spec.clusterIP: None}}
  - {<<: *byHand, edit: {subsets: [{addresses: [{ip: 10.0.0.1}], notReadyAddresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}, {addresses: [{ip: 10.0.0.2}], ports: [{port: 80}]}, {addresses: [{ip: "FD00::1"}]}]}}
  - *slices
  - *endpoints
- name: the Endpoints of an ExternalName Service are mirrored
  steps:
  - {<<: *service, edit: {spec: {type: ExternalName, externalName: example.com}}}
  - *byHand
  - *slices
