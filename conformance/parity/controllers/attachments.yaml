# Volumes and devices: attaching, growing, reclaiming, and ResourceClaims.
- anchors:
  - &pods /api/v1/namespaces/$NS/pods
  - &merge {type: merge, quiet: true}
  - &node {post: /api/v1/nodes, quiet: true,
           body: {metadata: {name: $NS, annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}},
                  status: {conditions: [{type: Ready, status: "True"}]}}}
  - &volume {post: /api/v1/persistentvolumes, quiet: true,
             body: {metadata: {name: $NS}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: $NS, volumeHandle: disk}}}}
  - &claim {post: /api/v1/namespaces/$NS/persistentvolumeclaims, quiet: true,
            body: {metadata: {name: data}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
  - &phase {get: /api/v1/persistentvolumes/$NS, only: [status.phase], settle: true}
  - &user {post: *pods, quiet: true,
           body: {metadata: {name: a}, spec: {nodeName: $NS, containers: &containers [{name: app, image: app}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}}
  - &attachments {get: /apis/storage.k8s.io/v1/volumeattachments, only: [items.*.metadata.name, items.*.spec], save: {VA: items.0.metadata.name}, settle: true}
  - &attach {<<: *merge, patch: /apis/storage.k8s.io/v1/volumeattachments/$VA/status, body: {status: {attached: true}}}
  - &attached {get: /api/v1/nodes/$NS, only: [status.volumesAttached], settle: true}
  - &mount {<<: *merge, patch: /api/v1/nodes/$NS/status, body: {status: {volumesInUse: ["kubernetes.io/csi/${NS}^disk"]}}}
  - &remove {delete: "/api/v1/namespaces/$NS/pods/a?gracePeriodSeconds=0", quiet: true}
  - &event {only: [items.0.involvedObject.name, items.0.type, items.0.source.component], settle: true}
  - &devices {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}
  - &template {post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates, quiet: true,
               body: {metadata: {name: gpu}, spec: {metadata: {labels: {team: a}, annotations: {note: b}}, spec: *devices}}}
  - &asker {post: *pods, quiet: true, body: {metadata: {name: a}, spec: {containers: *containers, resourceClaims: [{name: card, resourceClaimTemplateName: gpu}]}}}
  - &deviceClaims /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims

- name: a volume is attached for a pod, and detached once the node has unmounted it
  steps:
  - *node
  - *volume
  - *phase
  - *claim
  - *phase
  - *user
  - *attachments
  - *attached
  - *attach
  - *attached
  - {<<: *event, get: "/api/v1/namespaces/$NS/events?fieldSelector=reason%3DSuccessfulAttachVolume"}
  - *mount
  - {sleep: 1}
  - *remove
  - {sleep: 1}
  - *attachments
  - *attached
  - {<<: *mount, body: {status: {volumesInUse: null}}}
  - *attachments
  - *attached

- name: a volume for one node waits until the other has let go, or is out of service
  steps:
  - *node
  - {<<: *node, edit: {metadata.name: $NS-2}}
  - *volume
  - *phase
  - *claim
  - *phase
  - *user
  - *attachments
  - *attach
  - *attached
  - *mount
  - {<<: *user, edit: {metadata.name: b, spec.nodeName: $NS-2}}
  - {<<: *event, get: "/api/v1/namespaces/$NS/events?fieldSelector=reason%3DFailedAttachVolume", says: [{words: Multi-Attach error, until: "1.34"}]}
  - *remove
  - *attachments
  - {<<: *merge, patch: /api/v1/nodes/$NS, body: {spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}}
  - *attachments
  - *attach
  - {<<: *attached, get: /api/v1/nodes/$NS-2}
  - {<<: *merge, patch: /api/v1/namespaces/$NS/pods/b/status, body: {status: {phase: Succeeded}}}
  - {<<: *attachments, settle: 3}

- name: a driver that needs no attachment gets none
  steps:
  - {post: /apis/storage.k8s.io/v1/csidrivers, body: {metadata: {name: $NS}, spec: {attachRequired: false}}, quiet: true}
  - *node
  - *volume
  - *phase
  - *claim
  - *phase
  - *user
  - {sleep: 1}
  - *attachments

- name: a claim that asks for more waits for its driver
  steps:
  - {post: /apis/storage.k8s.io/v1/storageclasses, body: {metadata: {name: $NS}, provisioner: $NS, allowVolumeExpansion: true}, quiet: true}
  - *volume
  - *phase
  - *claim
  - &size {get: /api/v1/namespaces/$NS/persistentvolumeclaims/data, only: [status], settle: true}
  - {<<: *merge, patch: /api/v1/namespaces/$NS/persistentvolumeclaims/data, body: {spec: {resources: {requests: {storage: 2Gi}}}}}
  - {<<: *event, get: "/api/v1/namespaces/$NS/events?fieldSelector=reason%3DExternalExpanding"}
  - *size

- name: a hand-made CSI volume with the Delete policy is left to its driver
  steps:
  - {<<: *volume, edit: {spec.persistentVolumeReclaimPolicy: Delete}}
  - *phase
  - *claim
  - *phase
  - {delete: /api/v1/namespaces/$NS/persistentvolumeclaims/data, quiet: true}
  - {<<: *phase, settle: 3}

- name: a pod gets a ResourceClaim from a template, until it ends
  steps:
  - *asker
  - {<<: *event, get: "/api/v1/namespaces/$NS/events?fieldSelector=reason%3DFailedResourceClaimCreation"}
  - *template
  - {get: *deviceClaims, settle: 4, save: {CLAIM: items.0.metadata.name},
     only: [items.*.spec, items.*.metadata.generateName, items.*.metadata.labels, items.*.metadata.annotations, items.*.metadata.ownerReferences]}
  - {get: /api/v1/namespaces/$NS/pods/a, only: [status.resourceClaimStatuses.*.name], says: [$CLAIM], settle: true}
  - {<<: *merge, patch: /api/v1/namespaces/$NS/pods/a/status, body: {status: {phase: Succeeded}}}
  - {get: *deviceClaims, only: [items.#], settle: true}

- name: an allocated ResourceClaim is reserved for a placed pod, and freed when that goes
  steps:
  - *node
  - {post: *deviceClaims, body: {metadata: {name: shared, finalizers: [resource.kubernetes.io/delete-protection]}, spec: *devices}, quiet: true}
  - {<<: *merge, patch: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/shared/status,
     body: {status: {allocation: {devices: {results: [{request: gpu, driver: example.com, pool: p, device: d}]}}}}}
  - {sleep: 1}
  - {<<: *asker, edit: {spec.nodeName: $NS, spec.resourceClaims: [{name: card, resourceClaimName: shared}]}}
  - &shared {get: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/shared, only: [status, metadata.finalizers], settle: true}
  - *remove
  - *shared
