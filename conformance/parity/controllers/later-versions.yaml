# What the controllers do only in versions after 1.34, under each version's default gates.
# A pod on a node stays when it is deleted, since no kubelet confirms that it has stopped.
- since: "1.35"
  anchors:
  - &containers [{name: app, image: app}]
  - &merge {type: merge, quiet: true}
  - &node {post: /api/v1/nodes, body: {metadata: {name: $NS}}, quiet: true}
  - &workload {metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
               template: {metadata: {labels: {app: web, version: new}}, spec: {nodeName: $NS, containers: *containers}}}}
  - &old {post: /api/v1/namespaces/$NS/pods, quiet: true, repeat: 2,
          body: {metadata: {name: web-$I, labels: {app: web, version: old, controller-revision-hash: old}}, spec: {nodeName: $NS, containers: *containers}}}
  - &ready {<<: *merge, repeat: 2, patch: /api/v1/namespaces/$NS/pods/web-$I/status,
            body: {status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}}}
  - &set {get: /apis/apps/v1/namespaces/$NS/statefulsets/web, settle: 5}
  - &pods {get: /api/v1/namespaces/$NS/pods, settle: true,
           only: [items.*.metadata.name, items.*.metadata.labels.version, items.*.metadata.deletionGracePeriodSeconds]}
  - &schema {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}

- name: a Deployment counts its terminating pods
  steps:
  - *node
  - {post: /apis/apps/v1/namespaces/$NS/deployments, body: *workload, quiet: true}
  - {get: /api/v1/namespaces/$NS/pods, only: [items.#], save: {A: items.0.metadata.name}, settle: 5}
  - {patch: /apis/apps/v1/namespaces/$NS/deployments/web, <<: *merge, body: {spec: {replicas: 0}}}
  - &counts {get: /apis/apps/v1/namespaces/$NS/deployments/web, only: [status.replicas, status.terminatingReplicas], settle: 5}
  - {get: /apis/apps/v1/namespaces/$NS/replicasets, only: [items.*.status.terminatingReplicas], settle: true}
  - {patch: /api/v1/namespaces/$NS/pods/$A/status, <<: *merge, body: {status: {phase: Failed}}}
  - *counts

- name: an update with OnDelete comes to an end
  steps:
  - {post: /apis/apps/v1/namespaces/$NS/statefulsets, body: *workload, edit: {spec.replicas: 0, spec.updateStrategy.type: OnDelete, spec.template.spec.nodeName: null}, quiet: true}
  - &revisions {<<: *set, only: [status.currentRevision, status.updateRevision]}
  - {patch: /apis/apps/v1/namespaces/$NS/statefulsets/web, <<: *merge, body: {spec: {template: {metadata: {labels: {version: newer}}}}}}
  - *revisions

- name: Recreate starts no pod until every old one is gone
  since: "1.38"
  steps:
  - *node
  - *old
  - {post: /apis/apps/v1/namespaces/$NS/statefulsets, body: *workload, edit: {spec.updateStrategy.type: Recreate, spec.podManagementPolicy: Parallel}, quiet: true}
  - &progress {<<: *set, only: [status.replicas, status.updatedReplicas, status.conditions.*.type, status.conditions.*.status, status.conditions.*.reason]}
  - {delete: "/api/v1/namespaces/$NS/pods/web-0?gracePeriodSeconds=0", quiet: true}
  - *progress
  - *pods
  - {delete: "/api/v1/namespaces/$NS/pods/web-1?gracePeriodSeconds=0", quiet: true}
  - *progress
  - *pods
  - *ready
  - *progress

- name: a bound claim tells whether a pod needs it
  since: "1.37"
  steps:
  - *node
  - {post: /api/v1/persistentvolumes, quiet: true,
     body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}}
  - {get: /api/v1/persistentvolumes/$NS, only: [status.phase], settle: 8}
  - &claim {post: /api/v1/namespaces/$NS/persistentvolumeclaims, quiet: true,
            body: {metadata: {name: bound}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
  - {<<: *claim, edit: {metadata.name: pending, spec.resources.requests.storage: 2Gi}}
  - &claims {get: /api/v1/namespaces/$NS/persistentvolumeclaims, only: [items.*.status], settle: 5}
  - {post: /api/v1/namespaces/$NS/pods, quiet: true,
     body: {metadata: {name: a}, spec: {nodeName: $NS, containers: *containers, volumes: [{name: data, persistentVolumeClaim: {claimName: bound}}]}}}
  - *claims
  - {delete: /api/v1/namespaces/$NS/pods/a, quiet: true}
  - *claims
  - {patch: /api/v1/namespaces/$NS/pods/a/status, <<: *merge, body: {status: {phase: Succeeded}}}
  - *claims

- name: the server's CA is the only bundle of its signer
  since: "1.37"
  steps:
  - &bundles {get: /apis/certificates.k8s.io/v1/clustertrustbundles, only: [items.*.spec.signerName], settle: 4,
              save: {NAME: items.0.metadata.name, PEM: items.0.spec.trustBundle}}
  - {post: /apis/certificates.k8s.io/v1/clustertrustbundles, quiet: true,
     body: {metadata: {name: "kubernetes.io:kube-apiserver-serving:other"}, spec: {signerName: kubernetes.io/kube-apiserver-serving, trustBundle: $PEM}}}
  - {delete: /apis/certificates.k8s.io/v1/clustertrustbundles/$NAME, quiet: true}
  - *bundles
  - {get: /apis/certificates.k8s.io/v1/clustertrustbundles/$NAME, quiet: true}

- name: a migration leaves a definition with one stored version
  since: "1.37"
  steps:
  - post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    quiet: true
    body:
      metadata: {name: things.example.com}
      spec: {group: example.com, scope: Namespaced, names: {plural: things, kind: Thing},
             versions: [{name: v1, served: true, storage: true, schema: *schema}, {name: v2, served: true, storage: false, schema: *schema}]}
  - {get: /apis/example.com/v1/namespaces/$NS/things, quiet: true, settle: 4}
  - {post: /apis/example.com/v1/namespaces/$NS/things, body: {apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: {size: 1}}}
  - {patch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/things.example.com, type: json, quiet: true,
     body: [{op: replace, path: /spec/versions/0/storage, value: false}, {op: replace, path: /spec/versions/1/storage, value: true}]}
  - &migration {post: /apis/storagemigration.k8s.io/v1/storageversionmigrations, quiet: true,
                body: {metadata: {name: things}, spec: {resource: {group: example.com, resource: things}}}}
  - {<<: *migration, edit: {metadata.name: reviews, spec.resource: {group: authentication.k8s.io, resource: tokenreviews}}}
  - {<<: *migration, edit: {metadata.name: accounts, spec.resource: {group: "", resource: serviceaccounts}}}
  # Kubernetes waits until its watch of a resource has passed the migration's start, which a write brings about.
  - {sleep: 10}
  - {post: /apis/example.com/v2/namespaces/$NS/things, body: {apiVersion: example.com/v2, kind: Thing, metadata: {name: b}}, quiet: true}
  - {post: /api/v1/namespaces/$NS/serviceaccounts, body: {metadata: {name: b}}, quiet: true}
  - {get: /apis/storagemigration.k8s.io/v1/storageversionmigrations, settle: 45,
     only: [items.*.status.conditions.*.type, items.*.status.conditions.*.status, items.*.status.conditions.*.reason]}
  - {get: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/things.example.com, settle: 3,
     only: [status.storedVersions, status.conditions.*.type, status.conditions.*.status, status.conditions.*.reason]}
  - {get: /apis/example.com/v2/namespaces/$NS/things/a}

- name: autoscalers go to zero and back, and keep their own tolerances
  since: "1.37"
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
        - {name: v1, served: true, storage: true, schema: *schema,
           subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .spec.selector}}}
  - {post: /api/v1/namespaces/default/services, body: {metadata: {name: hook}, spec: {ports: [{port: 18443}]}}, quiet: true}
  - {post: /api/v1/namespaces/default/endpoints, body: {metadata: {name: hook}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 18443}]}]}, quiet: true}
  - {post: /apis/apiregistration.k8s.io/v1/apiservices, quiet: true,
     body: {metadata: {name: v1beta1.external.metrics.k8s.io},
            spec: {group: external.metrics.k8s.io, version: v1beta1, service: {namespace: default, name: hook, port: 18443}, caBundle: $CA,
                   groupPriorityMinimum: 100, versionPriority: 100}}}
  - {get: /apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io, only: [status.conditions.0.status], settle: 5}
  - &metric {put: /apis/external.metrics.k8s.io/v1beta1/namespaces/$NS/queue, quiet: true,
             body: {apiVersion: external.metrics.k8s.io/v1beta1, kind: ExternalMetricValueList, items: [{value: "0"}]}}
  - {<<: *metric, put: /apis/external.metrics.k8s.io/v1beta1/namespaces/$NS/load, edit: {items: [{value: "21"}]}}
  - &pool {post: /apis/example.com/v1/namespaces/$NS/pools, quiet: true,
           body: {apiVersion: example.com/v1, kind: Pool, metadata: {name: emptied}, spec: {replicas: 2, selector: app=none}, status: {replicas: 2}}}
  - {<<: *pool, edit: {metadata.name: lenient}}
  - {<<: *pool, edit: {metadata.name: strict}}
  - {<<: *pool, edit: {metadata.name: stopped, spec.replicas: 0}}
  - &autoscaler
    post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers
    quiet: true
    body:
      metadata: {name: emptied}
      spec:
        scaleTargetRef: {apiVersion: example.com/v1, kind: Pool, name: emptied}
        minReplicas: 0
        maxReplicas: 10
        behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
        metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "10"}}}]
  - {<<: *autoscaler, edit: {metadata.name: lenient, spec.scaleTargetRef.name: lenient, spec.metrics.0.external.metric.name: load}}
  - {<<: *autoscaler, edit: {metadata.name: stopped, spec.scaleTargetRef.name: stopped}}
  - {<<: *autoscaler, edit: {metadata.name: strict, spec.scaleTargetRef.name: strict, spec.metrics.0.external.metric.name: load,
                             spec.behavior.scaleUp.tolerance: 10m}}
  - &autoscalers {get: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers, settle: 20,
                  only: [items.*.status.desiredReplicas, items.*.status.observedGeneration, items.*.status.conditions.3.reason,
                         items.*.status.conditions.1.reason, items.*.status.conditions.1.observedGeneration]}
  - {<<: *metric, edit: {items: [{value: "35"}]}}
  - {patch: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/emptied, <<: *merge, body: {spec: {maxReplicas: 9}}}
  - *autoscalers
  - {get: /apis/example.com/v1/namespaces/$NS/pools, only: [items.*.metadata.name, items.*.spec.replicas]}
