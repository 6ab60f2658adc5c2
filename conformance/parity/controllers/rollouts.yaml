# The workload controllers on their less usual paths. As in workloads.yaml, each case reports its pods' status.
- anchors:
  - &pods /api/v1/namespaces/$NS/pods
  - &deploy /apis/apps/v1/namespaces/$NS/deployments/web
  - &sts /apis/apps/v1/namespaces/$NS/statefulsets/web
  - &ds /apis/apps/v1/namespaces/$NS/daemonsets/web
  - &work /apis/batch/v1/namespaces/$NS/jobs/work
  - &containers [{name: app, image: app}]
  - &workload {metadata: {name: web},
               spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web, version: one}}, spec: {containers: *containers}}}}
  - &deployment {post: /apis/apps/v1/namespaces/$NS/deployments, body: *workload, quiet: true}
  - &statefulSet {post: /apis/apps/v1/namespaces/$NS/statefulsets, body: *workload, quiet: true}
  - &daemonSet {post: /apis/apps/v1/namespaces/$NS/daemonsets, body: *workload, edit: {spec.template.spec.nodeSelector: {pool: $NS}}, quiet: true}
  - &job {post: /apis/batch/v1/namespaces/$NS/jobs, quiet: true,
          body: {metadata: {name: work}, spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}}}
  - &merge {type: merge, quiet: true}
  - &toTwo {<<: *merge, body: {spec: {template: {metadata: {labels: {version: two}}}}}}
  - &count {get: *pods, only: [items.#], save: {A: items.0.metadata.name, B: items.1.metadata.name}, settle: true}
  - &countTwo {<<: *count, get: "/api/v1/namespaces/$NS/pods?labelSelector=version%3Dtwo"}
  - &versions {get: *pods, only: [items.*.metadata.labels.version], sort: true, settle: true}
  - &names {get: *pods, only: [items.*.metadata.name], settle: true}
  - &readyA {<<: *merge, patch: /api/v1/namespaces/$NS/pods/$A/status,
             body: {status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}
  - &readyB {<<: *readyA, patch: /api/v1/namespaces/$NS/pods/$B/status}
  - &succeedA {<<: *readyA, body: {status: {phase: Succeeded}}}
  - &succeedB {<<: *succeedA, patch: /api/v1/namespaces/$NS/pods/$B/status}
  - &failA {<<: *readyA, body: {status: {phase: Failed}}}
  - &pending {<<: *count, get: "/api/v1/namespaces/$NS/pods?fieldSelector=status.phase%3DPending", settle: 3}
  - &revision 'metadata.annotations.deployment\.kubernetes\.io/revision'
  - &setOne {get: "/apis/apps/v1/namespaces/$NS/replicasets?labelSelector=version%3Done", settle: true,
             only: [items.*.spec.replicas, 'items.*.metadata.annotations.deployment\.kubernetes\.io/revision']}
  - &setTwo {<<: *setOne, get: "/apis/apps/v1/namespaces/$NS/replicasets?labelSelector=version%3Dtwo"}
  - &rollout {get: *deploy, only: [*revision, status], sort: true, settle: true,
              ignore: [status.observedGeneration, status.conditions.*.message, status.conditions.*.lastUpdateTime, status.conditions.*.lastTransitionTime]}
  - &jobStatus {get: *work, only: [status], sort: true, settle: 3,
                ignore: [status.uncountedTerminatedPods, status.conditions.*.message, status.conditions.*.lastProbeTime, status.conditions.*.lastTransitionTime]}
  # A new Node is tainted as not ready; `untaint` does not wait for that to be lifted.
  - &node {post: /api/v1/nodes, body: {metadata: {name: $NS-a, labels: {pool: $NS}}, status: {conditions: [{type: Ready, status: "True"}]}}, quiet: true}
  - &untaint {<<: *merge, patch: /api/v1/nodes/$NS-a, body: {spec: {taints: null}}}

- name: a ReplicationController scales and counts like a ReplicaSet
  steps:
  - {post: /api/v1/namespaces/$NS/replicationcontrollers, body: *workload, edit: {spec.selector: {app: web}, spec.replicas: 2}, quiet: true}
  - {<<: *count, only: [items.*.metadata.ownerReferences.*.kind], settle: 5}
  - *readyA
  - {get: /api/v1/namespaces/$NS/replicationcontrollers/web, only: [status], settle: true}

- name: scaling in mid-rollout is shared between the ReplicaSets
  steps:
  - {<<: *deployment, edit: {spec.replicas: 10, spec.strategy.rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}}
  - *count
  - {<<: *toTwo, patch: *deploy}
  - *setTwo
  - {<<: *merge, patch: *deploy, body: {spec: {replicas: 15}}}
  - {<<: *setOne, only: [items.*.spec.replicas, items.*.metadata.annotations]}
  - *setTwo
  - {<<: *merge, patch: *deploy, body: {spec: {replicas: 0}}}
  - *count

- name: a rollout that stalls passes its deadline and recovers
  steps:
  - {<<: *deployment, edit: {spec.progressDeadlineSeconds: 1}}
  - *count
  - {sleep: 3}
  - {<<: *rollout, settle: 3}
  - *readyA
  - *rollout

- name: a Deployment shows that its pods are refused
  steps:
  - {<<: *deployment, edit: {spec.template.spec.serviceAccountName: absent, metadata.annotations: {team: shop}}}
  - *rollout
  - {<<: *setOne, only: [items.*.metadata.annotations]}

- name: a StatefulSet's claims go with a pod that is scaled away when its policy says so
  steps:
  - <<: *statefulSet
    edit: {spec.replicas: 2, spec.podManagementPolicy: Parallel, spec.ordinals: {start: 3},
           spec.persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete},
           spec.volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}
  - *names
  - {<<: *merge, patch: *sts, body: {spec: {replicas: 1}}}
  - {get: /api/v1/namespaces/$NS/persistentvolumeclaims, settle: 5, only: [items.*.metadata.name, items.*.metadata.ownerReferences]}
  - {get: *sts, only: [status], ignore: [status.currentRevision, status.updateRevision], settle: true}

- name: a StatefulSet with OnDelete updates only the pods that are deleted
  steps:
  - {<<: *statefulSet, edit: {spec.replicas: 2, spec.podManagementPolicy: Parallel, spec.updateStrategy: {type: OnDelete}}}
  - *names
  - {<<: *toTwo, patch: *sts}
  - {get: *sts, only: [status.observedGeneration], settle: true}
  - {delete: /api/v1/namespaces/$NS/pods/web-0, quiet: true}
  - {<<: *versions, sort: false}
  - {get: *sts, only: [status], ignore: [status.currentRevision, status.updateRevision], settle: true}

- name: a DaemonSet that surges keeps the old pod until the new one is ready
  steps:
  - *node
  - *untaint
  - {<<: *daemonSet, edit: {spec.template.spec.nodeSelector: {pool: $NS}, spec.updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}
  - *count
  - *readyA
  - {get: *ds, only: [status], settle: true}
  - {<<: *toTwo, patch: *ds}
  - *versions
  - {get: *ds, only: [status], settle: true}
  - {<<: *countTwo, only: [items.*.metadata.labels.pod-template-generation]}
  - *readyA
  - *versions
  - {get: /apis/apps/v1/namespaces/$NS/controllerrevisions, only: [items.*.revision], sort: true, settle: true}

- name: a Job that runs past its deadline fails
  steps:
  - {<<: *job, edit: {spec.activeDeadlineSeconds: 2}}
  - {sleep: 3}
  - {<<: *jobStatus, settle: 5}
  - *count

- name: a Job that is suspended while it runs counts no failure
  steps:
  - *job
  - *pending
  - {<<: *merge, patch: *work, body: {spec: {suspend: true}}}
  - *jobStatus
  - {sleep: 1}
  - {<<: *merge, patch: *work, body: {spec: {suspend: false}}}
  - *jobStatus

- name: a failure policy fails the Job on an exit code
  steps:
  - {<<: *job, edit: {spec.podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}}}
  - *pending
  - {<<: *failA, edit: {status.containerStatuses: [{name: app, state: {terminated: {exitCode: 42}}}]}}
  - {<<: *jobStatus, settle: 4}

- name: an index fails alone when it has its own limit
  steps:
  - {<<: *job, edit: {spec.completionMode: Indexed, spec.completions: 2, spec.parallelism: 2, spec.backoffLimitPerIndex: 0}}
  - {<<: *pending, only: [items.*.metadata.annotations]}
  - *jobStatus
  - *failA
  - *jobStatus
  - *succeedB
  - {<<: *jobStatus, settle: 4}

- name: a success policy ends the Job and its other pods
  steps:
  - {<<: *job, edit: {spec.completionMode: Indexed, spec.completions: 2, spec.parallelism: 2, spec.successPolicy: {rules: [{succeededIndexes: "0"}]}}}
  - *pending
  - *succeedA
  - {<<: *jobStatus, settle: 4}
  - *count

- name: the pods of a deleted Job lose their finalizer
  steps:
  - *job
  - {<<: *pending, only: [items.*.metadata.finalizers]}
  - {delete: *work, quiet: true}
  - {get: *pods, only: [items.*.metadata.finalizers, items.*.metadata.ownerReferences], settle: 3}

- name: a CronJob makes up for the latest time that it missed
  steps:
  - post: /apis/batch/v1/namespaces/$NS/cronjobs
    quiet: true
    body: {metadata: {name: tick}, spec: {schedule: "@monthly", suspend: true, successfulJobsHistoryLimit: 0, jobTemplate: {metadata: {labels: {a: b}},
           spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}}}}
  - {<<: *merge, patch: /apis/batch/v1/namespaces/$NS/cronjobs/tick/status, body: {status: {lastScheduleTime: "2020-01-01T00:00:00Z"}}}
  - {<<: *merge, patch: /apis/batch/v1/namespaces/$NS/cronjobs/tick, body: {spec: {suspend: false}}}
  - &cronJobs {get: /apis/batch/v1/namespaces/$NS/jobs, settle: 3,
               only: [items.*.metadata.labels, items.*.metadata.annotations, items.*.metadata.ownerReferences.*.kind]}
  - &cronStatus {get: /apis/batch/v1/namespaces/$NS/cronjobs/tick, settle: 3,
                 only: [status.active.*.kind, status.lastScheduleTime, status.lastSuccessfulTime]}
  - *pending
  - *succeedA
  - {<<: *cronJobs, settle: 5}
  - *cronStatus
