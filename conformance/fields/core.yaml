anchors:
- &time "2020-01-01T00:00:00Z"
- &microtime "2020-01-01T00:00:00.000000Z"
- &checked {type: Checked, status: "True", reason: Tried, message: checked, lastTransitionTime: *time}
- &secret {apiVersion: v1, kind: Secret}
- &port {name: web, port: 80, targetPort: 8080, protocol: TCP, appProtocol: http}
- &service {apiVersion: v1, kind: Service}

metadata:
  apiVersion: v1
  kind: ConfigMap
  only: [metadata]
  skip: [metadata.resourceVersion, metadata.managedFields]
  metadata:
    labels: {app: a}
    annotations: {note: a}
    finalizers: [example.com/hold]
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: a, uid: one, controller: true}
    - {apiVersion: v1, kind: Pod, name: b, uid: two}
configmap: {apiVersion: v1, kind: ConfigMap, data: {a: b}, binaryData: {other: eA==}}
configmap-immutable: {apiVersion: v1, kind: ConfigMap, immutable: true, data: {a: b}, binaryData: {c: eA==}}
secret: {<<: *secret, data: {a: eA==}, stringData: {b: c}}
secret-tls: {<<: *secret, type: kubernetes.io/tls, immutable: true, data: {tls.crt: eA==, tls.key: eA==}}
secret-registry: {<<: *secret, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}
secret-ssh: {<<: *secret, type: kubernetes.io/ssh-auth, stringData: {ssh-privatekey: a}}
secret-basic: {<<: *secret, type: kubernetes.io/basic-auth, stringData: {username: a}}
serviceaccount: {apiVersion: v1, kind: ServiceAccount, secrets: [{name: a}], imagePullSecrets: [{name: a}]}
namespace:
  apiVersion: v1
  kind: Namespace
  metadata: {name: sample}
  spec: {finalizers: [example.com/hold]}
  status: {phase: Active, conditions: [*checked]}
event:
  apiVersion: v1
  kind: Event
  involvedObject: {kind: Pod, namespace: event, name: a}
  source: {component: kubelet}
  reason: Started
event-timed:
  apiVersion: v1
  kind: Event
  involvedObject: {kind: Pod, namespace: event-timed, name: a}
  eventTime: *microtime
  series: {count: 2, lastObservedTime: *microtime}
  reason: Started
  action: Start
  reportingComponent: example.com/a
  reportingInstance: a
event-new:
  apiVersion: events.k8s.io/v1
  kind: Event
  regarding: {kind: Pod, namespace: event-new, name: a}
  eventTime: *microtime
  series: {count: 2, lastObservedTime: *microtime}
  deprecatedSource: {}
  type: Normal
  reason: Started
  action: Start
  reportingController: example.com/a
  reportingInstance: a
lease: {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: a, leaseDurationSeconds: 15}}
node:
  apiVersion: v1
  kind: Node
  spec:
    podCIDR: 10.244.0.0/24
    podCIDRs: [10.244.0.0/24, "fd00::/64"]
    providerID: cloud://a
    taints: [{key: a, value: b, effect: NoExecute}]
    configSource: {configMap: {namespace: a, name: b, kubeletConfigKey: c}}
  status:
    capacity: {cpu: "2", pods: "10", example.com/gpu: "1"}
    allocatable: {cpu: "1"}
    conditions: [{type: Ready, status: "True"}]
    addresses: [{type: InternalIP, address: 10.0.0.1}]
    nodeInfo: {kubeletVersion: v1.34.3, swap: {capacity: 1}}
    runtimeHandlers: [{name: runc, features: {}}]
    features: {}
limitrange:
  apiVersion: v1
  kind: LimitRange
  spec:
    limits:
    - type: Container
      min: {cpu: "1"}
      defaultRequest: {cpu: "2", example.com/gpu: "1"}
      default: {cpu: "3", example.com/gpu: "1"}
      max: {cpu: "4"}
      maxLimitRequestRatio: {cpu: "2"}
    - {type: Pod, max: {memory: 1Gi}}
    - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
resourcequota:
  apiVersion: v1
  kind: ResourceQuota
  spec:
    hard: {pods: "5", requests.cpu: "1", limits.cpu: "2", count/jobs.batch: "3"}
    scopes: [NotTerminating]
    scopeSelector:
      matchExpressions: [{scopeName: PriorityClass, operator: In, values: [a]}, {scopeName: Terminating, operator: Exists}]
  status: {hard: {pods: "5", limits.cpu: "2"}, used: {pods: "1"}}
service:
  <<: *service
  spec:
    selector: {app: a}
    ports: [*port, {name: dns, port: 53, protocol: UDP}]
    externalIPs: [198.51.100.1]
    sessionAffinity: ClientIP
    sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
service-balanced:
  <<: *service
  spec:
    type: LoadBalancer
    clusterIP: 10.96.0.50
    ports: [{<<: *port, nodePort: 30050}]
    externalTrafficPolicy: Local
    healthCheckNodePort: 30051
    loadBalancerClass: example.com/a
    loadBalancerSourceRanges: [10.0.0.0/8]
  status:
    loadBalancer: {ingress: [{ip: 198.51.100.1, ipMode: VIP, ports: [{port: 80, protocol: TCP}]}, {hostname: a.example.com}]}
    conditions: [*checked]
service-headless: {<<: *service, spec: {clusterIP: None}}
service-external: {<<: *service, spec: {type: ExternalName, externalName: example.com}}
endpoints:
  apiVersion: v1
  kind: Endpoints
  subsets:
  - addresses: [{ip: 10.0.0.1, hostname: a, nodeName: a, targetRef: {kind: Pod, name: a}}]
    notReadyAddresses: [{ip: 10.0.0.2}]
    ports: [{name: a, port: 80}, {name: b, port: 81}]
features-of-node:
  apiVersion: v1
  kind: Node
  since: "1.35"
  only: [spec.podPreemptionPolicy, status.declaredFeatures]
  spec: {podPreemptionPolicy: {disableResizePreemption: [example.com/a]}}
  status: {declaredFeatures: [First, Second/Part]}
