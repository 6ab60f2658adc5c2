# Corners of workloads, volumes and garbage collection that users of Kubernetes have run into.
- anchors:
  - &pods /api/v1/namespaces/$NS/pods
  - &maps /api/v1/namespaces/$NS/configmaps
  - &claims /api/v1/namespaces/$NS/persistentvolumeclaims
  - &sts /apis/apps/v1/namespaces/$NS/statefulsets/db
  - &work /apis/batch/v1/namespaces/$NS/jobs/work
  - &containers [{name: app, image: app}]
  - &workload {metadata: {name: db},
               spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db, version: one}}, spec: {containers: *containers}}}}
  - &statefulSet {post: /apis/apps/v1/namespaces/$NS/statefulsets, body: *workload, quiet: true}
  - &job {post: /apis/batch/v1/namespaces/$NS/jobs, quiet: true,
          body: {metadata: {name: work}, spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}}}
  - &merge {type: merge, quiet: true}
  - &toTwo {<<: *merge, patch: *sts, body: {spec: {template: {metadata: {labels: {version: two}}}}}}
  - &count {get: *pods, only: [items.#], save: {A: items.0.metadata.name, B: items.1.metadata.name}, settle: true}
  - &members {get: *pods, only: [items.*.metadata.name, items.*.metadata.labels.version], settle: true}
  - &readyA {<<: *merge, patch: /api/v1/namespaces/$NS/pods/$A/status,
             body: {status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}
  - &ready0 {<<: *readyA, patch: /api/v1/namespaces/$NS/pods/db-0/status}
  - &ready1 {<<: *readyA, patch: /api/v1/namespaces/$NS/pods/db-1/status}
  - &ready2 {<<: *readyA, patch: /api/v1/namespaces/$NS/pods/db-2/status}
  - &succeedA {<<: *readyA, body: {status: {phase: Succeeded}}}
  - &node {post: /api/v1/nodes, quiet: true, body: {metadata: {name: $NS, labels: {pool: $NS}}, status: {conditions: [{type: Ready, status: "True"}]}}}
  - &gib {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - &claim {post: *claims, quiet: true, body: {metadata: {name: data}, spec: {<<: *gib, storageClassName: $NS}}}
  - &volume {post: /api/v1/persistentvolumes, quiet: true,
             body: {metadata: {name: $NS}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}}}
  - &phase {get: /api/v1/persistentvolumes/$NS, only: [status.phase], settle: 2}
  - &scratch [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: *gib}}}]
  - &claimNames {get: *claims, only: [items.*.metadata.name], settle: 2}
  - &owner {post: *maps, body: {metadata: {name: owner}}, save: {OWNER: metadata.uid}, quiet: true}
  - &ref {apiVersion: v1, kind: ConfigMap, name: owner, uid: $OWNER}
  - &child {post: *maps, body: {metadata: {name: child, labels: {role: child}, ownerReferences: [*ref]}}, quiet: true}
  - &children {get: "/api/v1/namespaces/$NS/configmaps?labelSelector=role", only: [items.*.metadata.name], settle: 3}
  - &cron {post: /apis/batch/v1/namespaces/$NS/cronjobs, quiet: true, save: {CRON: metadata.uid},
           body: {metadata: {name: tick}, spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}}}}}

- name: a finished pod with an ephemeral volume can be deleted in the foreground
  steps:
  - *node
  - {post: *pods, body: {metadata: {name: a}, spec: {nodeName: $NS, restartPolicy: Never, containers: *containers, volumes: *scratch}}, quiet: true}
  - *claimNames
  - {<<: *succeedA, patch: /api/v1/namespaces/$NS/pods/a/status}
  - {delete: "/api/v1/namespaces/$NS/pods/a?propagationPolicy=Foreground", quiet: true}
  - {<<: *count, settle: 4}
  - *claimNames

- name: a StatefulSet pod that is lost before its turn in a rollout comes back at the old version
  steps:
  - {<<: *statefulSet, edit: {spec.replicas: 3, spec.updateStrategy: {type: RollingUpdate}}}
  - *members
  - *ready0
  - *members
  - *ready1
  - *members
  - *ready2
  - {get: *sts, only: [status.readyReplicas], settle: true}
  - *toTwo
  - *members
  - {<<: *merge, patch: /api/v1/namespaces/$NS/pods/db-0, body: {metadata: {labels: {doomed: "yes"}}}}
  - {delete: /api/v1/namespaces/$NS/pods/db-0, quiet: true}
  - {get: "/api/v1/namespaces/$NS/pods?labelSelector=!doomed", only: [items.*.metadata.name, items.*.metadata.labels.version], settle: true}

- name: a StatefulSet puts back the label that a Service for one pod selects
  steps:
  - *statefulSet
  - *members
  - *ready0
  - {<<: *merge, patch: /api/v1/namespaces/$NS/pods/db-0, body: {metadata: {labels: {statefulset.kubernetes.io/pod-name: null}}}}
  - {get: /api/v1/namespaces/$NS/pods/db-0, only: [metadata.labels], ignore: [metadata.labels.controller-revision-hash], settle: 2}

- name: a StatefulSet made again with one more claim template gives its adopted pod a claim and does not restart it
  steps:
  - {<<: *statefulSet, edit: {spec.volumeClaimTemplates: [{metadata: {name: data}, spec: *gib}]}}
  - *members
  - *node
  - {post: /api/v1/namespaces/$NS/pods/db-0/binding, body: {metadata: {name: db-0}, target: {kind: Node, name: $NS}}, quiet: true}
  - *ready0
  - {delete: "/apis/apps/v1/namespaces/$NS/statefulsets/db?propagationPolicy=Orphan", quiet: true}
  - {get: *sts, code: 404, quiet: true, settle: 3}
  - {<<: *statefulSet, edit: {spec.volumeClaimTemplates: [{metadata: {name: data}, spec: *gib}, {metadata: {name: logs}, spec: *gib}]}}
  - {get: *pods, only: [items.*.status.phase, items.*.metadata.deletionTimestamp, items.*.metadata.ownerReferences.*.kind], settle: 2}
  - *claimNames

- name: a child that misspells its owner's kind outlives the owner
  steps:
  - *owner
  - {sleep: 1}
  - {<<: *child, edit: {metadata.ownerReferences.0.kind: "*v1.ConfigMap"}}
  - {sleep: 1}
  - {delete: /api/v1/namespaces/$NS/configmaps/owner, quiet: true}
  - {sleep: 2}
  - *children

- name: a child whose owner is in another namespace is collected with a warning that says so
  steps:
  - {<<: *owner, post: /api/v1/namespaces/default/configmaps, body: {metadata: {name: $NS}}}
  - {sleep: 1}
  - {<<: *child, edit: {metadata.ownerReferences.0.name: $NS}}
  - *children
  - {get: "/api/v1/namespaces/$NS/events?fieldSelector=reason%3DOwnerRefInvalidNamespace", only: [items.0.involvedObject.name, items.0.type], settle: 2}

- name: a hand-made local volume with the Delete policy fails when its claim goes
  steps:
  - <<: *volume
    edit: {spec.persistentVolumeReclaimPolicy: Delete, spec.local: {path: /no/such/disk},
           spec.nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}}}
  - *phase
  - *claim
  - *phase
  - {delete: /api/v1/namespaces/$NS/persistentvolumeclaims/data, quiet: true}
  - {<<: *phase, settle: 3}

- name: a CronJob passes its template's labels and annotations to a Job, and not its finalizers
  steps:
  - {<<: *cron, edit: {spec.jobTemplate.metadata: {labels: {team: a}, annotations: {note: b}, finalizers: [example.com/hold]}}}
  - {<<: *merge, patch: /apis/batch/v1/namespaces/$NS/cronjobs/tick/status, body: {status: {lastScheduleTime: "2024-06-01T00:00:00Z"}}}
  - {get: /apis/batch/v1/namespaces/$NS/jobs, only: [items.*.metadata.labels, items.*.metadata.annotations.note, items.*.metadata.finalizers], settle: 3}

- name: a Job waits before it replaces a pod that was deleted
  steps:
  - *job
  - {<<: *count, settle: 2}
  - {delete: /api/v1/namespaces/$NS/pods/$A, quiet: true}
  - {sleep: 4}
  - {get: *work, only: [status.active, status.failed]}

- name: a surging DaemonSet that drops a toleration removes its old pod from the tainted node
  steps:
  - *node
  - {<<: *merge, patch: /api/v1/nodes/$NS, body: {spec: {taints: [{key: control-plane, effect: NoSchedule}]}}}
  - {sleep: 1}
  - post: /apis/apps/v1/namespaces/$NS/daemonsets
    body: *workload
    edit: {spec.template.spec.nodeSelector: {pool: $NS}, spec.template.spec.tolerations: [{operator: Exists}],
           spec.updateStrategy.rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
    quiet: true
  - *count
  - {post: /api/v1/namespaces/$NS/pods/$A/binding, body: {metadata: {name: $A}, target: {kind: Node, name: $NS}}, quiet: true}
  - *readyA
  - {<<: *merge, patch: /apis/apps/v1/namespaces/$NS/daemonsets/db, body: {spec: {template: {spec: {tolerations: null}}}}}
  - {get: /apis/apps/v1/namespaces/$NS/daemonsets/db, only: [status.observedGeneration, status.desiredNumberScheduled], settle: true}
  - {get: *pods, only: [items.*.metadata.deletionGracePeriodSeconds], settle: 2}

- name: a ReplicaSet does not adopt a pod that has ended
  steps:
  - {post: *pods, body: {metadata: {name: a, labels: {app: db}}, spec: {containers: *containers}}, quiet: true}
  - {<<: *succeedA, patch: /api/v1/namespaces/$NS/pods/a/status}
  - {sleep: 1}
  - {<<: *statefulSet, post: /apis/apps/v1/namespaces/$NS/replicasets}
  - {get: *pods, only: [items.*.metadata.ownerReferences.*.kind], settle: true}

- name: a Deployment counts a collision when its ReplicaSet's name is taken
  steps:
  - {<<: *statefulSet, post: /apis/apps/v1/namespaces/$NS/deployments}
  - &sets {get: /apis/apps/v1/namespaces/$NS/replicasets, only: [items.#], save: {SET: items.0.metadata.name}, settle: true}
  - {<<: *merge, patch: /apis/apps/v1/namespaces/$NS/replicasets/$SET, body: {metadata: {labels: {app: other}}}}
  - *sets
  - {get: /apis/apps/v1/namespaces/$NS/deployments/db, only: [status.collisionCount], settle: true}
