# The corners of workloads, autoscalers and disruption budgets.
- anchors:
  - &containers [{name: c, image: "app:1"}]
  - &template {metadata: {labels: {app: a}}, spec: {containers: *containers}}
  - &workload {metadata: {name: a}, spec: {selector: {matchLabels: {app: a}}, template: *template}}
  - &jobspec {template: {spec: {restartPolicy: Never, containers: *containers}}}
  - &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - &refused {code: 422, only: [details.causes]}
  - &deploy {post: /apis/apps/v1/namespaces/$NS/deployments, body: *workload, only: [kind]}
  - &sts {post: /apis/apps/v1/namespaces/$NS/statefulsets, body: *workload, only: [kind]}
  - &ds {post: /apis/apps/v1/namespaces/$NS/daemonsets, body: *workload, only: [kind]}
  - &job {post: /apis/batch/v1/namespaces/$NS/jobs, body: {metadata: {name: a}, spec: *jobspec}, only: [kind]}
  - &jobstatus {patch: /apis/batch/v1/namespaces/$NS/jobs/a/status, type: merge, only: [status]}
  - &cron {post: /apis/batch/v1/namespaces/$NS/cronjobs, body: {metadata: {name: a}, spec: {schedule: "@daily", jobTemplate: {spec: *jobspec}}}, only: [kind]}
  - &hpa {post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers, body: {metadata: {name: a}, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}, only: [kind]}
  - &start "2024-01-01T00:00:00Z"
  - &table {accept: "application/json;as=Table;v=v1;g=meta.k8s.io", only: [columnDefinitions, rows.*.cells]}

- name: selectors that are missing or malformed
  steps:
  - {<<: [*refused, *ds], edit: {spec.selector: null}}
  - {<<: [*refused, *sts], edit: {spec.selector: null}}
  - {<<: [*refused, *deploy], edit: {spec.selector: {matchExpressions: [{key: a, operator: Is}]}, spec.template.spec.restartPolicy: Never}}
  - {<<: [*refused, *ds], edit: {spec.selector: {matchLabels: {a b: c}}}}
  - {<<: [*refused, *job], edit: {spec.manualSelector: true}}
- name: a template's warnings come again when the spec changes
  steps:
  - {<<: *deploy, edit: {spec.template.spec.nodeSelector: {beta.kubernetes.io/os: linux}}}
  - {patch: /apis/apps/v1/namespaces/$NS/deployments/a, type: merge, body: {metadata: {labels: {a: b}}}, only: [metadata.generation]}
  - {patch: /apis/apps/v1/namespaces/$NS/deployments/a, type: merge, body: {metadata: {annotations: {a: b}}}, only: [metadata.generation]}
  - {patch: /apis/apps/v1/namespaces/$NS/deployments/a, type: merge, body: {spec: {replicas: 2}}, only: [metadata.generation]}
  - {patch: /apis/apps/v1/namespaces/$NS/deployments/a/scale, type: merge, body: {spec: {replicas: 3}}, only: [spec]}
- name: names that make poor host names
  steps:
  - {<<: *deploy, edit: {metadata.name: a.b}}
  - {<<: *ds, edit: {metadata.name: a.b}}
  - {<<: *deploy, post: /apis/apps/v1/namespaces/$NS/replicasets, edit: {metadata.name: a.b}}
  - {<<: *job, edit: {metadata.name: a.b}}
  - {<<: *cron, edit: {metadata.name: a.b}}
  - {<<: [*refused, *job], edit: {metadata.name: a.c, spec.completionMode: Indexed, spec.completions: 2}}
- name: a template's image may be a blank
  steps:
  - {<<: *deploy, edit: {spec.template.spec.containers.0.image: " "}, only: [spec.template.spec.containers]}
- name: counts in a status stay within each other
  steps:
  - *deploy
  - {<<: *refused, patch: /apis/apps/v1/namespaces/$NS/deployments/a/status, type: merge, body: &counts {status: {replicas: 1, readyReplicas: 2, availableReplicas: 3, updatedReplicas: -1, collisionCount: -1}}}
  - {patch: /apis/apps/v1/namespaces/$NS/deployments/a/status, type: merge, body: {status: {terminatingReplicas: 1, collisionCount: 2}}, only: [status]}
  - {<<: *refused, patch: /apis/apps/v1/namespaces/$NS/deployments/a/status, type: merge, body: {status: {collisionCount: 1}}}
  - *sts
  - {<<: *refused, patch: /apis/apps/v1/namespaces/$NS/statefulsets/a/status, type: merge, body: *counts}
- name: replication controllers, but not replica sets, are selected by their replicas
  steps:
  - {get: "/apis/apps/v1/namespaces/$NS/replicasets?fieldSelector=status.replicas=0", code: 400}
  - {get: "/api/v1/namespaces/$NS/replicationcontrollers?fieldSelector=status.replicas=0", only: [items]}
- name: a stateful set's template is checked with its claims as volumes
  steps:
  - {<<: [*refused, *sts], edit: {spec.template.spec.containers.0.volumeMounts: [{name: missing, mountPath: /a}]}}
  - {<<: [*refused, *sts], edit: {spec.template.spec.containers.0.image: null}}
  - {<<: [*refused, *sts], edit: {spec.volumeClaimTemplates: [{metadata: {name: data}, spec: {}}]}}
  - {<<: [*refused, *sts], edit: {spec.volumeClaimTemplates: [{spec: *claim}]}}
  - {<<: *sts, edit: {spec.template.spec.hostname: A, spec.template.spec.volumes: [{name: data}], spec.volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]}}
  - {<<: *sts, edit: {metadata.name: b, spec.revisionHistoryLimit: -1, spec.updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}, only: [spec.updateStrategy]}
- name: the metadata that a daemon set and a job are given
  steps:
  - {<<: *ds, only: [metadata.managedFields.0.fieldsV1.f:metadata]}
  - {<<: *job, edit: {spec.template.metadata.labels: {app: a}}, only: [metadata.labels]}
  - {<<: *job, edit: {metadata.name: b, metadata.labels: {app: a}, spec.template.metadata.labels: {app: a}}, only: [metadata.labels]}
- name: a controller revision's data is an object that never changes
  steps:
  - &revision {post: /apis/apps/v1/namespaces/$NS/controllerrevisions, body: {metadata: {name: a}, revision: -1}, <<: *refused}
  - {<<: *revision, edit: {revision: 1, data: [1]}}
  - {<<: *revision, edit: {revision: 1, data: {a: 1}}, code: 201}
  - {<<: *refused, patch: /apis/apps/v1/namespaces/$NS/controllerrevisions/a, type: merge, body: {revision: 2, data: {a: 2}}}
- name: the limits of indexed jobs
  steps:
  - {<<: [*refused, *job], edit: {spec.completionMode: Indexed, spec.completions: 200000, spec.parallelism: 20000, spec.backoffLimitPerIndex: 1}}
  - {<<: [*refused, *job], edit: {spec.completionMode: Indexed, spec.completions: 3, spec.maxFailedIndexes: 4, spec.successPolicy.rules: [{}, {succeededIndexes: "0,5"}, {succeededIndexes: "0-1", succeededCount: 3}]}}
  - {<<: [*refused, *job], edit: {spec.managedBy: me, spec.podReplacementPolicy: TerminatingOrFailed, spec.podFailurePolicy.rules: [{action: FailIndex, onExitCodes: {values: [2, 1, 1]}}]}}
  - {<<: *job, edit: {spec.completionMode: Indexed, spec.completions: 2, spec.parallelism: 2}}
  - {patch: /apis/batch/v1/namespaces/$NS/jobs/a, type: merge, body: {spec: {completions: 3, parallelism: 3}}, only: [metadata.generation]}
  - {<<: *refused, patch: /apis/batch/v1/namespaces/$NS/jobs/a, type: merge, body: {spec: {completions: 4, managedBy: example.com/a, backoffLimitPerIndex: 1}}}
  - {<<: [*refused, *jobstatus], body: {status: {completedIndexes: "0,7", failedIndexes: "1"}}}
- name: a job's status follows its life cycle
  steps:
  - *job
  - {<<: [*refused, *jobstatus], body: {status: {active: 1, ready: 2, completedIndexes: "0", completionTime: *start}}}
  - {<<: [*refused, *jobstatus], body: {status: {active: 1, terminating: 1, uncountedTerminatedPods: {failed: [a, a]}, conditions: [&complete {type: Complete, status: "True"}]}}}
  - {<<: *jobstatus, body: {status: {startTime: *start, succeeded: 1, failed: 1, conditions: [&met {type: SuccessCriteriaMet, status: "True"}]}}}
  - {<<: [*refused, *jobstatus], body: {status: {startTime: null, succeeded: 0, failed: 0, conditions: []}}}
  - {<<: [*refused, *jobstatus], body: {status: {startTime: "2024-01-02T00:00:00Z"}}}
  - {<<: [*refused, *jobstatus], body: {status: {conditions: [*met, {type: FailureTarget, status: "True"}]}}}
  - {<<: *jobstatus, body: {status: {completionTime: *start, conditions: [*met, *complete]}}}
  - {<<: [*refused, *jobstatus], body: {status: {completionTime: "2024-01-02T00:00:00Z"}}}
- name: more cron schedules and zones
  steps:
  - {<<: *cron, edit: {spec.schedule: "@every 1h30m", spec.timeZone: UTC}}
  - {<<: [*refused, *cron], edit: {spec.timeZone: europe/berlin}}
  - {<<: [*refused, *cron], edit: {spec.timeZone: Local, spec.startingDeadlineSeconds: -1, spec.jobTemplate.spec.manualSelector: true, spec.jobTemplate.spec.selector: {}}}
- name: an autoscaler's target
  steps:
  - {<<: [*refused, *hpa], edit: {spec.scaleTargetRef: {}}}
  - {<<: [*refused, *hpa], edit: {spec.scaleTargetRef.apiVersion: null}}
  - {<<: [*refused, *hpa], edit: {spec.scaleTargetRef.apiVersion: a/b/c}}
  - {<<: *hpa, edit: {spec.scaleTargetRef: {kind: ReplicationController, name: a}}}
- name: an autoscaler's metrics and behavior
  steps:
  - {<<: [*refused, *hpa], edit: {spec.minReplicas: 0, spec.metrics: [{}, {type: Pods, resource: {target: {type: x}}}, {type: Pods, pods: {}, external: {}}]}}
  - {<<: [*refused, *hpa], edit: {spec.metrics: [{type: Object, object: {}}, {type: ContainerResource, containerResource: {name: mem, target: {averageValue: 0, averageUtilization: 0}}}, {type: External, external: {target: {value: 1, averageValue: 1}}}]}}
  - {<<: [*refused, *hpa], edit: {spec.behavior.scaleUp: {stabilizationWindowSeconds: 4000, selectPolicy: x, policies: [{}]}}}
  - {<<: *hpa, edit: {spec.behavior.scaleUp.tolerance: 0.1}, only: [spec.behavior]}
- name: an autoscaler's row for other metrics
  steps:
  - {<<: *hpa, edit: {spec.metrics: [{type: External, external: {metric: {name: a}, target: &average {type: AverageValue, averageValue: 5}}}, {type: Object, object: {describedObject: {kind: Service, name: a}, metric: {name: a}, target: {type: Value, value: 2}}}, &pods {type: Pods, pods: {metric: {name: a}, target: *average}}]}}
  - {<<: *hpa, edit: {metadata.name: b, spec.metrics: [*pods, {type: ContainerResource, containerResource: {name: cpu, container: c, target: *average}}]}}
  - {<<: *table, get: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers}
  - {<<: *table, get: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers}
- name: what v1 of an autoscaler carries in annotations
  steps:
  - {<<: *hpa, edit: {spec.behavior: {}, spec.metrics: [*pods, {type: Object, object: {describedObject: {kind: Service, name: a, apiVersion: v1}, metric: {name: a}, target: *average}}]}}
  - {patch: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a/status, type: merge, body: {status: {conditions: [{type: AbleToScale, status: "True", reason: r}], currentMetrics: [{type: Resource, resource: {name: cpu, current: {averageUtilization: 5}}}]}}, quiet: true}
  - {get: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a, only: [metadata.annotations, status]}
- name: disruption budgets
  steps:
  - &budget {post: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets, body: {metadata: {name: Any Name}, spec: {}}, only: [kind]}
  - {<<: [*refused, *budget], edit: {spec: {minAvailable: 101%, maxUnavailable: -1, unhealthyPodEvictionPolicy: x}}}
  - {<<: *budget, edit: {metadata.name: a}}
  - {<<: *refused, put: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a, body: {metadata: {name: a}, spec: {minAvailable: 1}}}
  - {<<: *refused, patch: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a/status, type: merge, body: {status: {disruptionsAllowed: -1, conditions: [{type: A}]}}}
- name: a pod template's row and deletion
  steps:
  - {post: /api/v1/namespaces/$NS/podtemplates, body: {metadata: {name: a}, template: *template}, quiet: true}
  - {<<: *table, get: /api/v1/namespaces/$NS/podtemplates}
  - {delete: /api/v1/namespaces/$NS/podtemplates/a, only: [kind]}
