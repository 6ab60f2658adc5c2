anchors:
- &volume {apiVersion: v1, kind: PersistentVolume, skip: [metadata, spec.accessModes, spec.capacity]}
- &size {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}
- &secret {name: a, namespace: a}
- &csi {driver: csi.example.com, volumeHandle: a}
- &affinity {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
- &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- &v1 storage.k8s.io/v1

volume:
  apiVersion: v1
  kind: PersistentVolume
  spec:
    <<: *size
    claimRef: {namespace: a, name: b}
    volumeAttributesClassName: a
    csi: {<<: *csi, nodeStageSecretRef: *secret, nodePublishSecretRef: *secret, volumeAttributes: {a: b}}
  status: {phase: Bound}
volume-local: {<<: *volume, only: [spec.local, spec.nodeAffinity], spec: {<<: *size, local: {path: /a}, nodeAffinity: *affinity}}
volume-host: {<<: *volume, only: [spec.hostPath, spec.persistentVolumeReclaimPolicy], spec: {<<: *size, hostPath: {path: /}}}
volume-nfs: {<<: *volume, only: [spec.nfs], spec: {<<: *size, nfs: {server: a, path: /a}}}
volume-iscsi:
  <<: *volume
  only: [spec.iscsi]
  spec: {<<: *size, iscsi: {targetPortal: a, iqn: &iqn "iqn.2001-04.com.example:a", initiatorName: *iqn, secretRef: *secret}}
volume-rbd: {<<: *volume, only: [spec.rbd], spec: {<<: *size, rbd: {monitors: [a], image: a, secretRef: *secret}}}
volume-cephfs: {<<: *volume, only: [spec.cephfs], spec: {<<: *size, cephfs: {monitors: [a]}}}
volume-gluster: {<<: *volume, only: [spec.glusterfs], spec: {<<: *size, glusterfs: {endpoints: a, path: a}}}
volume-cinder: {<<: *volume, only: [spec.cinder], spec: {<<: *size, cinder: {volumeID: a, secretRef: *secret}}}
volume-flex: {<<: *volume, only: [spec.flexVolume], spec: {<<: *size, flexVolume: {driver: a}}}
volume-azure: {<<: *volume, only: [spec.azureFile], spec: {<<: *size, azureFile: {secretName: a, shareName: a}}}
volume-gce: {<<: *volume, only: [spec.gce], spec: {<<: *size, gcePersistentDisk: {pdName: a}}}
volume-scaleio: {<<: *volume, only: [spec.scaleIO], spec: {<<: *size, scaleIO: {gateway: a, system: a, volumeName: a}}}
volume-storageos: {<<: *volume, only: [spec.storageos], spec: {<<: *size, storageos: {volumeName: a, secretRef: *secret}}}
claim:
  apiVersion: v1
  kind: PersistentVolumeClaim
  spec:
    <<: *claim
    storageClassName: a
    selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d]}]}
    dataSource: {kind: PersistentVolumeClaim, name: a}
claim-bound:
  apiVersion: v1
  kind: PersistentVolumeClaim
  spec: {<<: *claim, volumeName: a, volumeAttributesClassName: a, dataSourceRef: {apiGroup: example.com, kind: Backup, name: a}}
  status:
    phase: Bound
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    allocatedResources: {storage: 1Gi}
    allocatedResourceStatuses: {storage: NodeResizePending}
    currentVolumeAttributesClassName: a
    conditions: [{type: Resizing, status: "True"}]
    modifyVolumeStatus: {status: Pending}
storageclass:
  apiVersion: *v1
  kind: StorageClass
  provisioner: csi.example.com
  parameters: {a: b}
  allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
volumeattributesclass: {apiVersion: *v1, kind: VolumeAttributesClass, driverName: csi.example.com, parameters: {a: b}}
volumeattachment:
  apiVersion: *v1
  kind: VolumeAttachment
  spec: {attacher: csi.example.com, nodeName: a, source: {persistentVolumeName: a}}
  status: {attached: true, attachmentMetadata: {a: b}, attachError: {message: a}}
volumeattachment-inline:
  apiVersion: *v1
  kind: VolumeAttachment
  only: [spec.source]
  spec: {attacher: csi.example.com, nodeName: a, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: *csi}}}
csidriver: {apiVersion: *v1, kind: CSIDriver, spec: {tokenRequests: [{audience: a, expirationSeconds: 600}]}}
csinode:
  apiVersion: *v1
  kind: CSINode
  spec: {drivers: [{name: csi.example.com, nodeID: a, topologyKeys: [zone], allocatable: {count: 1}}]}
csistoragecapacity: {apiVersion: *v1, kind: CSIStorageCapacity, storageClassName: a, nodeTopology: {matchLabels: {a: b}}}
status-of-csinode: {apiVersion: *v1, kind: CSINode, since: "1.37", only: [status], spec: {drivers: []}, status: {}}
