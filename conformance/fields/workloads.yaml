anchors:
- &time "2020-01-01T00:00:00Z"
- &containers [{name: a, image: "app:1"}]
- &selector {matchLabels: {app: a}}
- &template {metadata: {labels: {app: a}}, spec: {containers: *containers}}
- &once {spec: {restartPolicy: Never, containers: *containers}}
- &checked {type: Checked, status: "True", reason: Tried, message: checked, lastTransitionTime: *time}
# The pod samples try the inside of a template.
- &app {apiVersion: apps/v1, skip: [spec.template.spec.containers., spec.template.metadata.]}
- &job {apiVersion: batch/v1, kind: Job, skip: [spec.template.]}
- &autoscaler {kind: HorizontalPodAutoscaler}
- &target {apiVersion: apps/v1, kind: Deployment, name: a}

podtemplate: {apiVersion: v1, kind: PodTemplate, template: *template}
replicationcontroller:
  <<: *app
  apiVersion: v1
  kind: ReplicationController
  skip: [spec.template.spec.]
  spec: {selector: {app: a}, template: *template}
  status: {replicas: 2, readyReplicas: 1, conditions: [*checked]}
deployment:
  <<: *app
  kind: Deployment
  spec: {selector: *selector, template: *template, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}
  status: {replicas: 2, readyReplicas: 1, collisionCount: 1, conditions: [*checked]}
replicaset:
  <<: *app
  kind: ReplicaSet
  skip: [spec.template.spec.]
  spec: {selector: *selector, template: *template}
  status: {replicas: 2, readyReplicas: 1}
statefulset:
  <<: *app
  kind: StatefulSet
  spec:
    selector: *selector
    template: *template
    serviceName: a
    ordinals: {start: 1}
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
    volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  status: {replicas: 2, readyReplicas: 1}
daemonset:
  <<: *app
  kind: DaemonSet
  skip: [spec.template.spec.]
  spec: {selector: *selector, template: *template, updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}}
  status: {numberReady: 1}
controllerrevision: {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {a: b}}
job:
  <<: *job
  skip: [spec.template.spec.containers., spec.template.metadata.]
  spec: {template: *once}
  status: {active: 1, startTime: *time, uncountedTerminatedPods: {succeeded: [a]}, conditions: [*checked]}
job-indexed:
  <<: *job
  spec:
    template: *once
    completionMode: Indexed
    completions: 3
    parallelism: 3
    backoffLimitPerIndex: 1
    maxFailedIndexes: 1
    successPolicy: {rules: [{succeededIndexes: 0-1, succeededCount: 1}]}
    podFailurePolicy:
      rules:
      - {action: FailIndex, onExitCodes: {containerName: a, operator: In, values: [1, 9]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  status: {completedIndexes: "0", failedIndexes: "1", startTime: *time}
job-suspended: {<<: *job, only: [spec.template.spec.], skip: [spec.template.spec.containers.], spec: {suspend: true, template: *once}}
cronjob:
  apiVersion: batch/v1
  kind: CronJob
  skip: [spec.jobTemplate.spec.template.]
  spec: {schedule: "0 * * * *", jobTemplate: {metadata: {}, spec: {template: *once}}}
  status: {active: [{name: a}], lastScheduleTime: *time}
autoscaler:
  <<: *autoscaler
  apiVersion: autoscaling/v2
  spec:
    scaleTargetRef: *target
    maxReplicas: 5
    metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
    - {type: ContainerResource, containerResource: {name: cpu, container: a, target: {type: AverageValue, averageValue: "1"}}}
    - {type: Pods, pods: {metric: {name: a, selector: *selector}, target: {type: AverageValue, averageValue: "1"}}}
    - {type: Object, object: {describedObject: *target, metric: {name: a}, target: {type: Value, value: "1"}}}
    - {type: External, external: {metric: {name: a}, target: {type: Value, value: "1"}}}
    behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
  status: {desiredReplicas: 1, conditions: [*checked]}
autoscaler-v1:
  <<: *autoscaler
  apiVersion: autoscaling/v1
  spec: {scaleTargetRef: *target, maxReplicas: 5, targetCPUUtilizationPercentage: 50}
  status: {currentReplicas: 1, desiredReplicas: 1}
budget:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  spec: {selector: *selector, minAvailable: 1}
  status: {expectedPods: 1, disruptedPods: {a: *time}, conditions: [*checked]}
autoscaler-zero:
  <<: *autoscaler
  apiVersion: autoscaling/v2
  since: "1.37"
  only: [spec.minReplicas, spec.maxReplicas, spec.metrics.0.type]
  spec: {scaleTargetRef: *target, minReplicas: 0, maxReplicas: 5, metrics: [{type: External, external: {metric: {name: a}, target: {type: Value, value: "1"}}}]}
