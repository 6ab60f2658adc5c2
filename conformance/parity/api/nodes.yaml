# What a kubelet may read and write, under the Node authorizer and NodeRestriction. Its node is called $NS.
- flags: [--enable-admission-plugins=NodeRestriction]
  anchors:
  - &may {as: "system:node:$NS", groups: ["system:nodes"], quiet: true}
  - &maynot {<<: *may, code: 403}
  - &node {post: /api/v1/nodes, body: {metadata: {name: $NS}}, save: {NODE: metadata.uid}, quiet: true}
  - &change {patch: /api/v1/nodes/$NS, type: merge}
  - &pod {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {nodeName: $NS, containers: [{name: c, image: i}]}}, quiet: true}
  - &mirror
    post: /api/v1/namespaces/$NS/pods?dryRun=All
    body:
      metadata:
        name: m
        annotations: {kubernetes.io/config.mirror: x}
        ownerReferences: [{apiVersion: v1, kind: Node, name: $NS, uid: $NODE, controller: true}]
      spec: {nodeName: $NS, containers: [{name: c, image: i}]}
  - &token {post: /api/v1/namespaces/$NS/serviceaccounts/default/token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Pod, name: a, uid: $POD}}}}

- name: a node registers and changes only itself
  steps:
  - {<<: *maynot, post: /api/v1/nodes, body: {metadata: {name: other}}}
  - {<<: *maynot, post: /api/v1/nodes, body: {metadata: {name: $NS, labels: {node-role.kubernetes.io/worker: ""}}}}
  - {<<: *may, post: /api/v1/nodes, body: {metadata: {name: $NS}, spec: {taints: [{key: a, effect: NoSchedule}]}}}
  - {<<: [*may, *change], body: {metadata: {labels: {rack: a, kubernetes.io/os: linux, node.kubernetes.io/x: b}}}}
  - {<<: [*maynot, *change], body: {metadata: {labels: {node-restriction.kubernetes.io/a: b}}}}
  - {<<: [*maynot, *change], patch: /api/v1/nodes/$NS/status, body: {metadata: {labels: {k8s.io/a: b}}}}
  - {<<: [*maynot, *change], body: {spec: {taints: null}}}
  - {<<: [*maynot, *change], body: {metadata: {ownerReferences: [{apiVersion: v1, kind: Node, name: a, uid: b}]}}}
  - {<<: [*may, *change], body: {spec: {unschedulable: true}}}
  - {<<: *maynot, delete: /api/v1/nodes/$NS}
- name: a node creates only mirror pods that stand alone
  steps:
  - *node
  - {<<: [*may, *mirror]}
  - {<<: [*may, *mirror], edit: {spec.volumes: [{name: v, projected: {sources: [{downwardAPI: {}}]}}]}}
  - {<<: [*maynot, *mirror], edit: {metadata.annotations: null}}
  - {<<: [*maynot, *mirror], edit: {spec.nodeName: other}}
  - {<<: [*maynot, *mirror], edit: {metadata.ownerReferences: null}}
  - {<<: [*maynot, *mirror], edit: {metadata.ownerReferences.0.uid: other}}
  - {<<: [*maynot, *mirror], edit: {metadata.ownerReferences.0.controller: false}}
  - {<<: [*maynot, *mirror], edit: {metadata.ownerReferences.0.blockOwnerDeletion: true}}
  - {<<: [*maynot, *mirror], edit: {spec.serviceAccountName: default}}
  - {<<: [*maynot, *mirror], edit: {spec.volumes: [{name: v, configMap: {name: a}}]}}
  - {<<: [*maynot, *mirror], edit: {spec.volumes: [{name: v, csi: {driver: a}}]}}
  - {<<: [*maynot, *mirror], edit: {spec.volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]}}
  - {<<: [*maynot, *mirror], edit: {spec.resourceClaims: [{name: a, resourceClaimTemplateName: a}]}}
- name: a node reports on, evicts and deletes only its own pods
  steps:
  - *pod
  - {<<: *pod, edit: {metadata.name: b, spec.nodeName: other}}
  - &report {<<: *may, patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, body: {status: {message: m}}}
  - {<<: *report, patch: /api/v1/namespaces/$NS/pods/b/status, code: 403}
  - {<<: *report, body: {metadata: {labels: {a: b}}}, code: 403}
  - {<<: *maynot, post: /api/v1/namespaces/$NS/pods/b/eviction, body: {metadata: {name: b}}}
  - {<<: *may, post: /api/v1/namespaces/$NS/pods/a/eviction, body: {metadata: {name: a}}}
  - {<<: *maynot, delete: /api/v1/namespaces/$NS/pods/b}
  - {<<: *pod, edit: {metadata.name: c}}
  - {<<: *may, delete: /api/v1/namespaces/$NS/pods/c}
- name: a node gets tokens only for its pods and their audiences
  steps:
  - *node
  - {<<: *pod, edit: {spec.volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t, audience: vault}}]}}]}, save: {POD: metadata.uid}}
  - {<<: *may, get: /api/v1/namespaces/$NS/serviceaccounts/default, settle: true}
  - {<<: [*may, *token]}
  - {<<: [*may, *token], edit: {spec.audiences: [vault]}}
  - {<<: [*maynot, *token], edit: {spec.audiences: [other]}}
  - {<<: [*maynot, *token], edit: {spec.audiences: [vault, other]}}
  - {<<: [*maynot, *token], edit: {spec.boundObjectRef: null}}
  - {<<: [*maynot, *token], edit: {spec.boundObjectRef.uid: other}}
  - {<<: [*may, *token], edit: {spec.boundObjectRef.name: missing}, code: 404}
  - {<<: *pod, edit: {metadata.name: b, spec.nodeName: other}, save: {POD: metadata.uid}}
  - {<<: [*maynot, *token], edit: {spec.boundObjectRef.name: b}}
- name: a node follows its pods' claims to volumes and their secrets
  steps:
  - {post: /api/v1/namespaces/$NS/persistentvolumeclaims, body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}, quiet: true}
  - post: /api/v1/persistentvolumes
    body:
      metadata: {name: $NS}
      spec:
        accessModes: [ReadWriteOnce]
        capacity: {storage: 1Gi}
        claimRef: {namespace: $NS, name: a}
        csi: {driver: d, volumeHandle: h, nodeStageSecretRef: {namespace: $NS, name: stage}, controllerPublishSecretRef: {namespace: $NS, name: attach}}
    quiet: true
  - {<<: *maynot, get: /api/v1/persistentvolumes/$NS}
  - {<<: *pod, edit: {spec.volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]}}
  - {<<: *may, get: /api/v1/persistentvolumes/$NS, settle: true}
  - {<<: *may, get: /api/v1/namespaces/$NS/persistentvolumeclaims/a}
  - {<<: *may, get: /api/v1/namespaces/$NS/secrets/stage, code: 404}
  - {<<: *maynot, get: /api/v1/namespaces/$NS/secrets/attach}
  - &resize {<<: *may, patch: /api/v1/namespaces/$NS/persistentvolumeclaims/a/status, type: merge, body: {status: {capacity: {storage: 2Gi}}}}
  - {<<: *resize, body: {status: {phase: Bound}}, code: 403}
- name: a node creates only its own lease, CSINode and resource slices
  steps:
  - {<<: *maynot, post: /apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases, body: {metadata: {name: other}}}
  - {<<: *maynot, post: /apis/storage.k8s.io/v1/csinodes, body: {metadata: {name: other}}}
  - {<<: *may, post: /apis/storage.k8s.io/v1/csinodes, body: {metadata: {name: $NS}}}
  - &slice {<<: *may, post: /apis/resource.k8s.io/v1/resourceslices, body: {metadata: {name: $NS}, spec: {driver: d, nodeName: $NS, pool: {name: p, resourceSliceCount: 1}}}}
  - {<<: *slice, edit: {metadata.name: other, spec.nodeName: other}, code: 403}
  - {<<: *may, get: /apis/resource.k8s.io/v1/resourceslices/$NS, settle: true}
  - {<<: *maynot, delete: /apis/resource.k8s.io/v1/resourceslices}
  - {<<: *may, delete: "/apis/resource.k8s.io/v1/resourceslices?fieldSelector=spec.nodeName=$NS"}
