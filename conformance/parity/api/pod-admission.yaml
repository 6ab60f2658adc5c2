# The corners of the plugins that admit pods, and of binding and eviction.
- anchors:
  - &c {name: c, image: "app:1"}
  - &body {metadata: {name: a, labels: {app: a}}, spec: {containers: [*c]}}
  - &try {post: "/api/v1/namespaces/$NS/pods?dryRun=All", body: *body, only: [kind]}
  - &denied {<<: *try, code: 403}
  - &pod {post: /api/v1/namespaces/$NS/pods, body: *body, quiet: true}
  - &label {patch: /api/v1/namespaces/$NS, type: merge, only: [kind]}
  - &quota {post: /api/v1/namespaces/$NS/resourcequotas, body: {metadata: {name: q}}, quiet: true}
  - &count {patch: /api/v1/namespaces/$NS/resourcequotas/q/status, type: merge, quiet: true}
  - &used {get: /api/v1/namespaces/$NS/resourcequotas/q, only: [status.used]}
  - &evict {post: /api/v1/namespaces/$NS/pods/a/eviction, body: {apiVersion: policy/v1, kind: Eviction, metadata: {name: a}}}
  - &bind {post: /api/v1/namespaces/$NS/pods/a/binding, body: {metadata: {name: a}, target: {name: n1}}}

- name: an account can confine its pods to the secrets that it lists
  steps:
  - {post: /api/v1/namespaces/$NS/serviceaccounts, body: {metadata: {name: robot, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}, secrets: [{name: mine}]}, quiet: true}
  - {<<: *try, edit: {spec.serviceAccountName: robot, spec.volumes: [{name: v, secret: {secretName: mine}}]}, settle: true}
  - {<<: *denied, edit: {spec.serviceAccountName: robot, spec.containers.0.envFrom: [{secretRef: {name: other}}]}}
  - {<<: *denied, edit: {spec.serviceAccountName: robot, spec.imagePullSecrets: [{name: mine}]}}
- name: a refusal names a pod by its prefix
  steps:
  - {<<: *denied, edit: {metadata: {generateName: web-}, spec.serviceAccountName: missing}, only: [details]}
- name: a pod can be replaced with its original priority left out
  steps:
  - {<<: *pod, edit: {spec.automountServiceAccountToken: false, spec.serviceAccountName: default}}
  - {put: /api/v1/namespaces/$NS/pods/a, body: *body, edit: {spec.automountServiceAccountToken: false, spec.serviceAccountName: default}, only: [spec, metadata.generation]}
- name: a limit range says what it has set
  steps:
  - {post: /api/v1/namespaces/$NS/limitranges, body: {metadata: {name: a}, spec: {limits: [{type: Container, default: {cpu: 1, memory: 1Gi}}]}}, quiet: true}
  - {<<: *try, edit: {spec.initContainers: [{name: i, image: a, resources: {requests: {cpu: 1}}}]}, settle: true, only: [metadata.annotations, spec.initContainers.0.resources]}
- name: a quota that has not been counted admits nothing
  steps:
  - {<<: *quota, edit: {spec.hard: {pods: 5}}}
  - {<<: *count, body: {status: {hard: {pods: 5}}}}
  - {<<: *denied, settle: true, says: [status unknown for quota]}
- name: a resize is charged for what it adds
  steps:
  - {<<: *quota, edit: {spec.hard: &cpu {cpu: 1, requests.example.com/gpu: 2}}}
  - {<<: *count, body: {status: {hard: *cpu, used: {cpu: 0, requests.example.com/gpu: 0}}}}
  - {<<: *denied, settle: true, says: [must specify]}
  - {<<: *pod, edit: {spec.containers.0.resources: {requests: {cpu: 300m}, limits: {example.com/gpu: 1}}}}
  - &grow {patch: /api/v1/namespaces/$NS/pods/a/resize, type: strategic, body: {spec: {containers: [{name: c, resources: {requests: {cpu: 800m}}}]}}, quiet: true}
  - *used
  - {<<: *grow, edit: {spec.containers.0.resources.requests.cpu: 2}, code: 403}
- name: a pod that gains a deadline enters a terminating quota
  steps:
  - *pod
  - {<<: *quota, edit: {spec: {hard: {pods: 0}, scopes: [Terminating]}}}
  - {<<: *count, body: {status: {hard: {pods: 0}, used: {pods: 0}}}}
  - {patch: "/api/v1/namespaces/$NS/pods/a?dryRun=All", type: merge, body: {spec: {activeDeadlineSeconds: 5}}, code: 403, settle: true}
- name: a quota can select pods by priority class
  steps:
  - {<<: *quota, edit: {spec: {hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: NotIn, values: [system-node-critical]}]}}}}
  - {<<: *count, body: {status: {hard: {pods: 0}, used: {pods: 0}}}}
  - {<<: *denied, settle: true}
  - {<<: *try, edit: {spec.priorityClassName: system-node-critical}}
- name: pod security follows the version that the namespace names
  steps:
  - {<<: *label, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}}
  - {<<: *denied, edit: &host {spec.containers.0.livenessProbe: {tcpSocket: {host: db, port: 1}}}, settle: true}
  - {<<: *try, edit: &sysctl {spec.securityContext.sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}]}}
  - {<<: *label, body: {metadata: {labels: {pod-security.kubernetes.io/enforce-version: v1.31}}}}
  - {<<: *denied, edit: *sysctl, settle: true}
  - {<<: *try, edit: *host}
- name: pod security checks an old pod only when it gets a new image
  steps:
  - {<<: *pod, edit: {spec.hostPID: true}}
  - {<<: *label, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}}
  - &change {patch: "/api/v1/namespaces/$NS/pods/a?dryRun=All", type: strategic, body: {spec: {containers: [{name: c, image: b}]}}, code: 403, settle: true, only: [kind]}
  - {<<: *change, body: {metadata: {labels: {a: b}}}, code: 200}
  - {<<: *change, patch: /api/v1/namespaces/$NS/pods/a/ephemeralcontainers, body: {spec: {ephemeralContainers: [{name: d, image: a}]}}}
- name: mistakes in a binding
  steps:
  - *pod
  - {<<: *bind, edit: {metadata.name: b}, code: 400}
  - {<<: *bind, edit: {target: {kind: Pod}}, code: 500, or_4xx: true, quiet: true}
  - {<<: *bind, post: "/api/v1/namespaces/$NS/pods/a/binding?dryRun=All"}
  - {<<: *bind, edit: {metadata.labels: {zone: a}}}
  - {get: /api/v1/namespaces/$NS/pods/a, only: [metadata.labels, metadata.generation, spec.nodeName]}
- name: mistakes in an eviction
  steps:
  - {<<: *pod, edit: {spec.nodeName: n1}}
  - {patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, body: {status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}, quiet: true}
  - {<<: *evict, edit: {metadata.name: b}, code: 400}
  - {<<: *evict, edit: {deleteOptions.preconditions.uid: other}, code: 409, only: [reason]}
  - {<<: *evict, edit: {apiVersion: policy/v1beta1, deleteOptions.dryRun: [All]}}
  - {post: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets, body: {metadata: {name: a}, spec: {maxUnavailable: 1, selector: {}}}, quiet: true}
  - {patch: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a/status, type: merge, body: {status: {observedGeneration: 1, disruptionsAllowed: 1}}, quiet: true}
  - *evict
  - {get: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a, only: [status]}
  - {get: /api/v1/namespaces/$NS/pods/a, only: [status.conditions, metadata.generation]}
