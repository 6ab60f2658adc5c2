# The corners of a pod's spec and status. `*try` is a dry run that is accepted, and `*bad` one that is refused.
- anchors:
  - &c {name: c, image: "app:1"}
  - &body {metadata: {name: a}, spec: {automountServiceAccountToken: false, containers: [*c]}}
  - &try {post: "/api/v1/namespaces/$NS/pods?dryRun=All", body: *body, only: [kind]}
  - &bad {<<: *try, code: 422, only: [details.causes]}
  - &pod {post: /api/v1/namespaces/$NS/pods, body: *body, quiet: true}
  - &set {patch: "/api/v1/namespaces/$NS/pods/a", type: strategic, only: [metadata.generation]}
  - &refused {code: 422, only: [details.causes]}
  - &status {patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, only: [status]}
  - &resize {patch: "/api/v1/namespaces/$NS/pods/a/resize?dryRun=All", type: merge, only: [spec.containers, spec.initContainers]}
  - &debug {patch: "/api/v1/namespaces/$NS/pods/a/ephemeralcontainers", type: strategic, only: [spec.ephemeralContainers, metadata.generation]}
  - &row {get: /api/v1/namespaces/$NS/pods/a, accept: "application/json;as=Table;v=v1;g=meta.k8s.io", only: [rows.0.cells.1, rows.0.cells.2, rows.0.conditions.*.reason]}
  - &small {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 1, memory: 128Mi}}
  - &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - &apparmor {container.apparmor.security.beta.kubernetes.io/c: localhost/p}

- name: fields of disabled features are dropped
  steps:
  - {<<: *try, edit: {spec.hostnameOverride: x}, only: [spec.hostnameOverride]}
  - {<<: *try, edit: {spec.volumes: [{name: v, image: {reference: a}}], spec.containers.0.volumeMounts: [{name: v, mountPath: /v}]}, only: [spec.volumes, spec.containers]}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {name: a, path: a}}, {podCertificate: {signerName: a}}]}}]}, only: [spec.volumes]}
  - {<<: *try, edit: {spec.containers.0.lifecycle: {stopSignal: SIGUSR1}}, only: [spec.containers]}
  - {<<: *try, edit: {spec.containers.0.lifecycle: {}}, only: [spec.containers]}
  - {<<: *bad, edit: {spec.containers.0.env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]}}
- name: only a sidecar has a restart policy of its own
  steps:
  - {<<: *try, edit: {spec.containers.0.restartPolicy: Never, spec.containers.0.restartPolicyRules: [{action: Restart}]}, only: [spec.containers]}
  - {<<: *try, edit: {spec.containers.0.restartPolicy: Always}, only: [spec.containers]}
  - {<<: *try, edit: {spec.initContainers: [{name: i, image: a, restartPolicy: Never}]}, only: [spec.initContainers]}
- name: resize policies
  steps:
  - {<<: *try, edit: {spec.initContainers: [{name: i, image: a, resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}]}}
  - {<<: *try, edit: {spec.initContainers: [{name: i, image: a, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}
  - {<<: *bad, edit: {spec.restartPolicy: Never, spec.containers.0.resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}, {resourceName: cpu}, {resourceName: disk, restartPolicy: x}]}}
- name: a pod's own resources are completed from its containers
  steps:
  - {<<: *try, edit: {spec.resources: {limits: {cpu: 2, memory: 1Gi}}, spec.containers.0.resources: {requests: {cpu: 100m}}}, only: &own [spec.resources, status.qosClass]}
  - {<<: *try, edit: {spec.resources: {limits: {cpu: 2, memory: 1Gi}}}, only: *own}
  - {<<: *try, edit: {spec.resources: {requests: {cpu: 2}}, spec.containers.0.resources: {limits: {cpu: 1, hugepages-2Mi: 4Mi}}}, only: *own}
  - {<<: *try, edit: {spec.resources: {}, spec.containers.0.resources: *small}, only: *own}
- name: a pod's own resources must cover its containers
  steps:
  - {<<: *bad, edit: {spec.resources: {requests: {cpu: 50m}, limits: {memory: 100Mi}}, spec.containers.0.resources: *small}}
  - {<<: *bad, edit: {spec.resources: {limits: {ephemeral-storage: 1Gi, example.com/gpu: 1, mem: 1}, claims: [{name: a}]}}}
  - {<<: *bad, edit: {spec.os: {name: windows}, spec.resources: {limits: {cpu: 1}}}}
- name: huge pages and claims
  steps:
  - {<<: *bad, edit: {spec.containers.0.resources: {limits: {hugepages-2Mi: 3Mi}}}}
  - {<<: *bad, edit: {spec.resourceClaims: [{name: a, resourceClaimName: a}, {name: a}], spec.containers.0.resources.claims: [{name: a}, {name: a, request: r}, {name: b}]}}
  - {<<: *try, edit: {spec.resourceClaims: [{name: a, resourceClaimName: a}], spec.containers.0.resources.claims: [{name: a, request: q}, {name: a, request: r}]}}
- name: label keys are merged into the selectors of a pod
  steps:
  - <<: *try
    edit:
      metadata.labels: {app: a, rev: one}
      spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [rev, absent]}]
      spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [app], mismatchLabelKeys: [rev]}]
    only: [spec.topologySpreadConstraints, spec.affinity]
  - {<<: *bad, edit: {metadata.labels: {app: a}, spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: a}}, matchLabelKeys: [app]}]}}
  - {<<: *bad, edit: {spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, matchLabelKeys: [a], mismatchLabelKeys: [a], namespaces: [A]}]}}
- name: AppArmor and seccomp annotations
  steps:
  - {<<: *try, edit: {metadata.annotations: *apparmor}, only: [spec.containers.0.securityContext]}
  - {<<: *try, edit: {metadata.annotations: *apparmor, spec.securityContext.appArmorProfile: {type: RuntimeDefault}}, only: [spec.containers.0.securityContext]}
  - {<<: *try, edit: {metadata.annotations: *apparmor, spec.containers.0.securityContext.appArmorProfile: {type: Localhost, localhostProfile: p}}, quiet: true}
  - {<<: *bad, edit: {metadata.annotations: *apparmor, spec.containers.0.securityContext.appArmorProfile: {type: Unconfined}}}
  - {<<: *bad, edit: {metadata.annotations: {container.apparmor.security.beta.kubernetes.io/x: bad, seccomp.security.alpha.kubernetes.io/pod: bad, controller.kubernetes.io/pod-deletion-cost: "+1"}}}
  - {<<: *bad, edit: {metadata.annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}, spec.securityContext.seccompProfile: {type: RuntimeDefault}}}
  - *pod
  - {<<: [*refused, *set], body: {metadata: {annotations: *apparmor}}}
- name: fields that belong to one operating system
  steps:
  - {<<: *bad, edit: {spec.os: {name: windows}, spec.hostPID: true, spec.securityContext: {runAsUser: 1, fsGroup: 1}, spec.containers.0.securityContext: {privileged: false}}}
  - {<<: *bad, edit: {spec.os: {name: linux}, spec.securityContext.windowsOptions: {runAsUserName: 'a\b\c'}}}
  - {<<: *bad, edit: {spec.os: {name: plan9}}}
  - {<<: *bad, edit: {spec.containers: [{<<: *c, securityContext: {windowsOptions: {hostProcess: true}}}, {name: d, image: a}]}}
- name: user namespaces and sysctls
  steps:
  - {<<: *bad, edit: {spec.hostUsers: false, spec.hostNetwork: true, spec.hostPID: true, spec.hostIPC: true}}
  - {<<: *bad, edit: {spec.containers.0.securityContext.procMount: Unmasked}}
  - {<<: *bad, edit: {spec.hostNetwork: true, spec.hostIPC: true, spec.securityContext.sysctls: [{name: net/core/somaxconn, value: "1"}, {name: kernel.shmmax, value: "1"}, {name: A, value: "1"}]}}
  - {<<: *bad, edit: {spec.securityContext.seLinuxChangePolicy: MountOption}}
- name: volume drivers need their addresses
  steps:
  - <<: *bad
    edit:
      spec.volumes:
      - {name: a, gcePersistentDisk: {partition: 300}}
      - {name: b, awsElasticBlockStore: {}}
      - {name: c, iscsi: {iqn: iqn.bad, lun: 300, chapAuthSession: true, initiatorName: x}}
      - {name: d, nfs: {path: relative}}
      - {name: e, fc: {targetWWNs: [a]}}
      - {name: f, azureDisk: {diskURI: x, kind: Managed, cachingMode: x}}
      - {name: g, csi: {driver: "a_b", nodePublishSecretRef: {name: A}}}
      - {name: h, flexVolume: {options: {kubernetes.io/a: b}}}
      - {name: i, quobyte: {registry: host}}
      - {name: j, storageos: {volumeName: A, secretRef: {}}}
      - {name: k, scaleIO: {}}
      - {name: l, rbd: {}}
      - {name: m, cinder: {secretRef: {}}}
      - {name: o, flocker: {}}
      - {name: p, glusterfs: {}}
      - {name: q, gitRepo: {directory: ..}}
      - {name: r, vsphereVolume: {}}
      - {name: s, photonPersistentDisk: {}}
      - {name: t, portworxVolume: {}}
      - {name: u, azureFile: {}}
      - {name: v, cephfs: {}}
- name: projected, downward and ephemeral volumes
  steps:
  - {<<: *bad, edit: {spec.volumes: [{name: v, projected: {sources: [{secret: {name: a, items: &k [{key: k, path: p}]}}, {configMap: {items: *k}, serviceAccountToken: {path: /t}}]}}]}}
  - {<<: *bad, edit: {spec.volumes: [{name: v, downwardAPI: {items: [{path: a}, {path: b, fieldRef: {fieldPath: spec.nodeName}}, {path: c, resourceFieldRef: {resource: limits.cpu, divisor: 2}}]}}]}}
  - {<<: *bad, edit: {spec.volumes: [{name: v, ephemeral: {volumeClaimTemplate: {metadata: {name: x}, spec: {}}}}, {name: w, ephemeral: {}}]}}
  - {<<: *bad, edit: {spec.volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: *claim}}}, {name: w, persistentVolumeClaim: {claimName: a-v}}]}}
  - {<<: *bad, edit: {spec.volumes: [{name: v}], spec.containers.0.volumeDevices: [{name: v, devicePath: /a/../b}], spec.containers.0.volumeMounts: [{name: v, mountPath: /a, recursiveReadOnly: Enabled}]}}
- name: more doubtful pods
  steps:
  - {<<: *try, edit: {metadata.name: a.b}}
  - {<<: *try, edit: {spec.containers.0.ports: [{containerPort: 80}, {containerPort: 80}]}}
  - {<<: *try, edit: {spec.containers.0.ports: [{containerPort: 80, hostPort: 80}, {containerPort: 80, hostPort: 81}]}}
  - {<<: *try, edit: {spec.containers.0.ports: [{containerPort: 80, hostIP: 10.0.0.1}]}}
  - {<<: *try, edit: {spec.containers: [{<<: *c, ports: [{name: p, containerPort: 80}]}, {name: d, image: a, ports: [{name: p, containerPort: 81}]}]}}
  - {<<: *try, edit: {spec.containers.0.ports: &p [{name: p, containerPort: 80}], spec.initContainers: [{name: i, image: a, ports: *p}]}}
  - {<<: *try, edit: {spec.containers.0.env: [{name: A, value: x}, {name: A, value: "$(A):y"}]}}
  - {<<: *try, edit: {spec.imagePullSecrets: [{name: a}, {name: a}]}}
  - {<<: *try, edit: {spec.hostAliases: [{ip: 010.0.0.1, hostnames: [a]}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, configMap: {name: a, items: [{key: a, path: a}, {key: b, path: a/b}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, gitRepo: {repository: a}}]}}
  - {<<: *try, edit: {spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]}}
  - {<<: *try, edit: {spec.terminationGracePeriodSeconds: -5}, only: [spec.terminationGracePeriodSeconds]}
  - {<<: *try, edit: {spec.dnsConfig.searches: [., _sip._tcp.example.com., a_b.example.com]}}
- name: a gated pod's node affinity can only narrow
  steps:
  - {<<: *pod, edit: {spec.schedulingGates: [{name: wait}]}}
  - {<<: *set, body: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [&zone {key: zone, operator: Exists}]}]}}}}}}
  - {<<: *set, body: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [*zone, &disk {key: disk, operator: Exists}]}]}}}}}}
  - {<<: [*refused, *set], body: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [*disk]}]}}}}}}
  - {<<: [*refused, *set], body: {spec: {affinity: null}}}
  - {<<: [*refused, *set], body: {spec: {affinity: {podAffinity: {}}}}}
- name: a pod's addresses
  steps:
  - *pod
  - {<<: *status, body: {status: {podIP: 10.0.0.1}}}
  - {<<: *status, body: {status: {podIP: null, podIPs: [{ip: 10.0.0.2}, {ip: "fd00::2"}]}}}
  - {<<: *status, body: {status: {podIP: 10.0.0.3, hostIP: 10.1.0.1}}}
  - {<<: [*refused, *status], body: {status: {podIPs: [{ip: 10.0.0.3}, {ip: 10.0.0.4}]}}}
  - {<<: [*refused, *status], body: {status: {podIP: x, hostIPs: [{ip: 10.1.0.2}]}}}
- name: what a pod's status must keep
  steps:
  - {<<: *pod, edit: {spec.restartPolicy: Never}}
  - {<<: *status, body: {status: {observedGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 1}], containerStatuses: [{name: c, state: {terminated: {exitCode: 1}}}]}}}
  - {<<: *status, body: {status: {observedGeneration: null, qosClass: null, conditions: [{type: Ready, status: "False"}]}}}
  - {<<: [*refused, *status], body: {status: {qosClass: Guaranteed, nominatedNodeName: A, conditions: [{type: a b}], containerStatuses: [{name: c, state: {running: {}}}], resourceClaimStatuses: [{name: x}]}}}
- name: what a resize may not do
  steps:
  - {<<: *pod, edit: {spec.containers.0.resources: *small, spec.initContainers: [&i {name: i, image: a, resources: *small}, &s {name: s, image: a, restartPolicy: Always, resources: *small}]}}
  - {<<: *resize, body: {spec: {containers: [{<<: *c, resources: &less {requests: {cpu: 50m, memory: 32Mi}, limits: {cpu: 1, memory: 64Mi}}}], initContainers: [*i, {<<: *s, resources: *less}]}}}
  - {<<: [*refused, *resize], body: {spec: {initContainers: [{<<: *i, resources: *less}, *s]}}}
  - {<<: [*refused, *resize], body: {spec: {containers: [{<<: *c, resources: {requests: {cpu: 50m, memory: 32Mi}}}]}}}
  - {<<: [*refused, *resize], body: {spec: {containers: [{name: other, image: a, resources: *small}]}}}
  - {<<: *status, body: {status: {containerStatuses: [{name: c, state: {running: {}}}]}}, quiet: true}
  - {<<: [*refused, *resize], body: {spec: {containers: [{<<: *c, resources: *less}]}}}
- name: what an ephemeral container may not have
  steps:
  - *pod
  - {<<: [*refused, *debug], body: {spec: {ephemeralContainers: [{name: c, image: a, ports: [{containerPort: 1}], resources: *small, livenessProbe: {exec: {command: [a]}}}]}}}
  - {<<: *debug, body: {spec: {ephemeralContainers: [{name: d, image: a, restartPolicy: Always}]}}}
- name: a pod's row when some containers have ended
  steps:
  - {<<: *pod, edit: {spec.containers: [*c, {name: d, image: a}, {name: e, image: a}]}}
  - {<<: *status, quiet: true, body: {status: {phase: Running, containerStatuses: [&done {name: c, state: {terminated: {exitCode: 0, reason: Completed}}}, &failed {name: d, state: {terminated: {exitCode: 1, reason: Error}}}, {name: e, ready: true, state: {running: {}}}]}}}
  - *row
  - {<<: *status, quiet: true, body: {status: {phase: Failed, containerStatuses: [*done, *failed, {name: e, state: {terminated: {exitCode: 137, signal: 9}}}]}}}
  - *row
