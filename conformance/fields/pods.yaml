anchors:
- &pod {apiVersion: v1, kind: Pod}
- &container {name: a, image: "app:1"}
- &containers [*container]
- &time "2020-01-01T00:00:00Z"
- &term {matchExpressions: [{key: zone, operator: In, values: [a]}], matchFields: [{key: metadata.name, operator: In, values: [a]}]}
- &peers {topologyKey: zone, labelSelector: {matchLabels: {a: b}}, namespaces: [a], matchLabelKeys: [app]}
- &items [{key: a, path: a}]
- &profiles {seccompProfile: {type: Localhost, localhostProfile: a}, appArmorProfile: {type: RuntimeDefault}, seLinuxOptions: {}}
- &volumes {<<: *pod, only: [spec.volumes]}

pod:
  <<: *pod
  spec:
    automountServiceAccountToken: false
    containers: *containers
    hostname: a
    activeDeadlineSeconds: 60
    dnsConfig: {nameservers: [10.0.0.1], searches: [example.com], options: [{name: a}]}
    hostAliases: [{ip: 10.0.0.1, hostnames: [a]}]
    imagePullSecrets: [{name: a}]
    readinessGates: [{conditionType: example.com/a}]
    resourceClaims: [{name: a, resourceClaimName: a}]
pod-container:
  <<: *pod
  only: [spec.containers]
  spec:
    automountServiceAccountToken: false
    volumes: [{name: a, emptyDir: {}}, {name: b, persistentVolumeClaim: {claimName: a}}]
    resourceClaims: [{name: a, resourceClaimName: a}]
    containers:
    - <<: *container
      ports: [{name: web, containerPort: 80, hostPort: 8080}]
      env:
      - {name: A, value: a}
      - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      - {name: D, valueFrom: {secretKeyRef: {name: a, key: a}}}
      - {name: E, valueFrom: {configMapKeyRef: {name: a, key: a}}}
      envFrom: [{prefix: A, configMapRef: {name: a}}, {secretRef: {name: a}}]
      resources: {requests: {cpu: "1", memory: 1Gi}, limits: {cpu: "2", example.com/gpu: "1", hugepages-2Mi: 2Mi}, claims: [{name: a}]}
      resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
      volumeMounts: [{name: a, mountPath: /a, readOnly: true}]
      volumeDevices: [{name: b, devicePath: /b}]
      livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, value: a}]}}
      readinessProbe: {grpc: {port: 80}}
      startupProbe: {tcpSocket: {port: web}}
      lifecycle: {postStart: {exec: {command: [a]}}, preStop: {sleep: {seconds: 5}}}
      securityContext: {<<: *profiles, capabilities: {add: [NET_ADMIN]}, allowPrivilegeEscalation: false}
pod-init:
  <<: *pod
  only: [spec.initContainers]
  spec:
    automountServiceAccountToken: false
    containers: *containers
    initContainers: [{name: b, image: b}, {name: c, image: c, restartPolicy: Always, readinessProbe: {exec: {command: [a]}}}]
pod-security:
  <<: *pod
  only: [spec.securityContext, spec.host, spec.os, spec.shareProcessNamespace, spec.resources]
  spec:
    automountServiceAccountToken: false
    containers: *containers
    os: {name: linux}
    resources: {requests: {cpu: "1"}, limits: {cpu: "2", memory: 1Gi}}
    securityContext: {<<: *profiles, sysctls: [{name: kernel.shm_rmid_forced, value: "1"}], supplementalGroups: [1]}
pod-windows:
  <<: *pod
  only: [spec.securityContext, spec.host, spec.shareProcessNamespace, spec.containers.0.securityContext]
  spec:
    automountServiceAccountToken: false
    containers: [{<<: *container, securityContext: {windowsOptions: {}}}]
    os: {name: windows}
    securityContext: {windowsOptions: {runAsUserName: a}}
pod-scheduling:
  <<: *pod
  only: [spec.affinity, spec.tolerations, spec.topology, spec.schedulingGates, spec.node]
  metadata: {labels: {app: a}}
  spec:
    automountServiceAccountToken: false
    containers: *containers
    nodeSelector: {a: b}
    schedulingGates: [{name: a}]
    tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [*term]}
        preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: *term}]
      podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [*peers]}
      podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: *peers}]}
pod-volumes:
  <<: *volumes
  spec:
    automountServiceAccountToken: false
    containers: *containers
    volumes:
    - {name: a, emptyDir: {}}
    - {name: b, hostPath: {path: /a}}
    - {name: c, secret: {secretName: a, items: *items}}
    - {name: d, configMap: {name: a, items: *items}}
    - {name: e, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
    - name: f
      projected:
        sources: [{secret: {name: a, items: *items}}, {configMap: {name: a}}, {serviceAccountToken: {path: b}}]
    - {name: g, csi: {driver: csi.example.com, nodePublishSecretRef: {name: a}}}
    - name: h
      ephemeral: {volumeClaimTemplate: {metadata: {}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
pod-drivers:
  <<: *volumes
  spec:
    automountServiceAccountToken: false
    containers: *containers
    volumes:
    - {name: a, iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a"}}
    - {name: b, fc: {targetWWNs: [a], lun: 1}}
    - {name: c, azureDisk: {diskName: a, diskURI: "https://a"}}
    - {name: d, awsElasticBlockStore: {volumeID: a}}
    - {name: e, nfs: {server: a, path: /a}}
pod-status:
  <<: *pod
  only: [status]
  spec: {automountServiceAccountToken: false, containers: *containers, resourceClaims: [{name: a, resourceClaimName: a}]}
  status:
    phase: Running
    conditions: [{type: Ready, status: "True"}]
    podIP: 10.0.0.1
    podIPs: [{ip: 10.0.0.1}]
    hostIP: 10.0.0.2
    hostIPs: [{ip: 10.0.0.2}]
    resourceClaimStatuses: [{name: a, resourceClaimName: a}]
    containerStatuses: [{name: a, image: a, ready: true, state: {running: {startedAt: *time}}, user: {linux: {uid: 1, gid: 1}}}]
pod-restarts:
  <<: *pod
  since: "1.35"
  only: [spec.containers.0.restartPolicy, spec.initContainers.0.restartPolicy, spec.restartPolicy, spec.hostname, spec.setHostname, spec.hostNetwork]
  spec:
    automountServiceAccountToken: false
    hostnameOverride: a.example.com
    containers: [{<<: *container, restartPolicy: Never, restartPolicyRules: &rules [{action: Restart, exitCodes: {operator: In, values: [42]}}]}]
    initContainers: [{name: b, image: b, restartPolicy: OnFailure, restartPolicyRules: *rules}]
pod-env-files:
  <<: *pod
  since: "1.35"
  only: [spec.containers.0.env.0.value, spec.volumes.0.name, spec.volumes.0.emptyDir]
  spec:
    automountServiceAccountToken: false
    volumes: [{name: a, emptyDir: {}}]
    containers: [{<<: *container, env: [{name: A, valueFrom: {fileKeyRef: {volumeName: a, path: a, key: A}}}]}]
pod-image-volume:
  <<: *pod
  only: [spec.volumes.0.image, spec.containers.0.volumeMounts.0.]
  spec:
    automountServiceAccountToken: false
    volumes: [{name: a, image: {reference: "data:1"}}]
    containers: [{<<: *container, volumeMounts: [{name: a, mountPath: /a}]}]
pod-projections:
  <<: *pod
  since: "1.37"
  only: [spec.volumes.0.projected.sources.]
  spec:
    automountServiceAccountToken: false
    containers: *containers
    volumes:
    - name: a
      projected:
        sources:
        - clusterTrustBundle: {name: "example.com:a:b", path: other}
        - clusterTrustBundle: {signerName: example.com/a, labelSelector: {}, path: b}
        - podCertificate: {signerName: example.com/a, keyType: ED25519, keyPath: c, userAnnotations: {example.com/a: b}}
pod-signals:
  <<: *pod
  since: "1.38"
  only: [spec.os, spec.containers.0.lifecycle]
  spec:
    automountServiceAccountToken: false
    os: {name: linux}
    containers: [{<<: *container, lifecycle: {stopSignal: SIGUSR1}}]
pod-health:
  <<: *pod
  since: "1.36"
  only: [status.containerStatuses.0.allocated, status.extended, status.resources, status.allocated]
  spec:
    automountServiceAccountToken: false
    resourceClaims: [{name: a, resourceClaimName: a}]
    containers: [{<<: *container, resources: {limits: {example.com/gpu: "1"}, claims: [{name: a}]}}]
  status:
    allocatedResources: {cpu: "1"}
    resources: {requests: {cpu: "1"}}
    extendedResourceClaimStatus: {resourceClaimName: b, requestMappings: [{containerName: a, resourceName: example.com/gpu, requestName: a}]}
    containerStatuses:
    - name: a
      allocatedResourcesStatus: [{name: example.com/gpu, resources: [{resourceID: a, health: Healthy}]}, {name: "claim:a"}]
