# Controllers under gates that are not at their defaults in every version. A StatefulSet adopts pods that are made by hand
# at an old revision, so its update begins at once, and a pod that it replaces has the label `version: new`.
- since: "1.35"
  flags: ["--feature-gates=MaxUnavailableStatefulSet=true,DeploymentReplicaSetTerminatingReplicas=false,MutableSchedulingDirectivesForSuspendedJobs=false"]
  anchors:
  - &containers [{name: app, image: app}]
  - &template {metadata: {labels: {app: web, version: new}}, spec: {containers: *containers}}
  - &old {post: /api/v1/namespaces/$NS/pods, quiet: true,
          body: {metadata: {labels: {app: web, version: old, controller-revision-hash: old}}, spec: {containers: *containers}}}
  - &ready {type: merge, quiet: true,
            body: {status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}
  - &unready {<<: *ready, body: {status: {conditions: [{type: Ready, status: "False"}]}}}
  - &set {post: /apis/apps/v1/namespaces/$NS/statefulsets, quiet: true,
          body: {spec: {replicas: 5, podManagementPolicy: Parallel, selector: {matchLabels: {app: web}}, template: *template}}}
  - &updated {get: "/api/v1/namespaces/$NS/pods?labelSelector=version%3Dnew", only: [items.*.metadata.name], settle: 8}
  - &outdated {get: "/api/v1/namespaces/$NS/pods?labelSelector=version%3Dold", only: [items.*.metadata.name], settle: true}

- name: StatefulSets update within maxUnavailable
  steps:
  - {<<: *old, repeat: 5, edit: {metadata.name: two-$I}}
  - {<<: *ready, repeat: 5, patch: /api/v1/namespaces/$NS/pods/two-$I/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: ordered-$I}}
  - {<<: *ready, repeat: 5, patch: /api/v1/namespaces/$NS/pods/ordered-$I/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: half-$I}}
  - {<<: *ready, repeat: 5, patch: /api/v1/namespaces/$NS/pods/half-$I/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: tiny-$I}}
  - {<<: *ready, repeat: 5, patch: /api/v1/namespaces/$NS/pods/tiny-$I/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: share-$I}}
  - {<<: *ready, repeat: 5, patch: /api/v1/namespaces/$NS/pods/share-$I/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: below-$I}}
  - {<<: *ready, repeat: 5, patch: /api/v1/namespaces/$NS/pods/below-$I/status}
  - {<<: *unready, patch: /api/v1/namespaces/$NS/pods/below-0/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: low-$I}}
  - {<<: *ready, repeat: 5, patch: /api/v1/namespaces/$NS/pods/low-$I/status}
  - {<<: *unready, repeat: 2, patch: /api/v1/namespaces/$NS/pods/low-$I/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: top-$I}}
  - {<<: *ready, repeat: 4, patch: /api/v1/namespaces/$NS/pods/top-$I/status}
  - {<<: *old, repeat: 5, edit: {metadata.name: last-$I}}
  - {<<: *ready, repeat: 4, patch: /api/v1/namespaces/$NS/pods/last-$I/status}
  - {<<: *set, edit: {metadata.name: two, spec.updateStrategy.rollingUpdate: {maxUnavailable: 2}}}
  - {<<: *set, edit: {metadata.name: ordered, spec.podManagementPolicy: OrderedReady, spec.updateStrategy.rollingUpdate: {maxUnavailable: 2}}}
  - {<<: *set, edit: {metadata.name: half, spec.updateStrategy.rollingUpdate: {maxUnavailable: 50%}}}
  - {<<: *set, edit: {metadata.name: tiny, spec.updateStrategy.rollingUpdate: {maxUnavailable: 10%}}}
  - {<<: *set, edit: {metadata.name: share, spec.updateStrategy.rollingUpdate: {maxUnavailable: 60%, partition: 1}}}
  - {<<: *set, edit: {metadata.name: below, spec.updateStrategy.rollingUpdate: {maxUnavailable: 2, partition: 1}}}
  - {<<: *set, edit: {metadata.name: low, spec.updateStrategy.rollingUpdate: {maxUnavailable: 2}}}
  - {<<: *set, edit: {metadata.name: top, spec.updateStrategy.rollingUpdate: {maxUnavailable: 3}}}
  - {<<: *set, edit: {metadata.name: last}}
  - *updated
  - *outdated
  - {<<: *ready, patch: /api/v1/namespaces/$NS/pods/two-3/status}
  - {<<: *ready, patch: /api/v1/namespaces/$NS/pods/ordered-3/status}
  - *updated
  - *outdated

- name: no terminating pods are counted, and a suspended Job keeps its start
  steps:
  - {post: /apis/apps/v1/namespaces/$NS/deployments, quiet: true,
     body: {metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: *template}}}
  - {post: /apis/batch/v1/namespaces/$NS/jobs, quiet: true,
     body: {metadata: {name: work}, spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}}}
  - &job {get: /apis/batch/v1/namespaces/$NS/jobs/work, only: [status.startTime, status.active, status.conditions.*.reason], settle: 6}
  - {patch: /apis/batch/v1/namespaces/$NS/jobs/work, type: merge, body: {spec: {suspend: true}}, quiet: true}
  - *job
  - {get: /apis/apps/v1/namespaces/$NS/deployments/web, only: [status.replicas, status.terminatingReplicas], settle: true}
