# Rules of pods that came with a version or a feature gate, and span several fields or writes.
- anchors:
  - &c {name: c, image: "app:1"}
  - &i {name: i, image: "app:1"}
  - &body {metadata: {name: a}, spec: {automountServiceAccountToken: false, containers: [*c]}}
  - &try {post: "/api/v1/namespaces/$NS/pods?dryRun=All", body: *body, only: [details.causes]}
  - &own {<<: *try, only: [details.causes, spec.resources, status.qosClass]}
  - &pod {post: /api/v1/namespaces/$NS/pods, body: *body, only: [details.causes]}
  - &template {post: "/api/v1/namespaces/$NS/podtemplates?dryRun=All", body: {metadata: {name: a}, template: *body}, only: [details.causes]}
  - &set {patch: "/api/v1/namespaces/$NS/pods/a?dryRun=All", type: strategic, only: [details.causes]}
  - &status {patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, only: [details.causes]}
  - &report {<<: *status, patch: "/api/v1/namespaces/$NS/pods/a/status?dryRun=All"}
  - &resize {patch: "/api/v1/namespaces/$NS/pods/a/resize?dryRun=All", type: strategic, only: [details.causes, spec.resources, spec.volumes]}
  - &debug {patch: "/api/v1/namespaces/$NS/pods/a/ephemeralcontainers?dryRun=All", type: strategic, only: [details.causes, spec.ephemeralContainers]}
  - &restart {action: Restart, exitCodes: {operator: In, values: [42]}}
  - &all {action: RestartAllContainers, exitCodes: {operator: In, values: [42]}}
  - &small {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 1, memory: 128Mi}}
  - &fixed {limits: {cpu: 1, memory: 128Mi}}
  - &file {name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}
  - &certificate {signerName: example.com/a, keyType: ED25519}
  - &memory {name: v, emptyDir: {medium: Memory, sizeLimit: 10Mi}}
  - &row {get: /api/v1/namespaces/$NS/pods/a, accept: "application/json;as=Table;v=v1;g=meta.k8s.io", only: [rows.0.cells.1, rows.0.cells.2]}

- name: restart rules of containers
  steps:
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: Always, restartPolicyRules: [*restart]}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: Always, restartPolicyRules: [*all]}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: Always, restartPolicyRules: [{action: x}]}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicyRules: [*restart]}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: Never, livenessProbe: {exec: {command: [a]}}}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: x, livenessProbe: {exec: {command: [a]}}}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: Never, restartPolicyRules: [*all]}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: Never, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, restartPolicy: Always, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}, {resourceName: memory, restartPolicy: RestartContainer}]}]}}
  - {<<: *try, edit: {spec.containers.0.restartPolicy: Always, spec.containers.0.restartPolicyRules: [*restart, *all]}}
  - {<<: *try, edit: {spec.containers.0.restartPolicy: Never, spec.containers.0.resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}}
  - {<<: *try, edit: {spec.restartPolicy: Never, spec.containers.0.restartPolicy: Always, spec.containers.0.resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}}
  - {<<: *try, edit: {spec.containers.0.restartPolicy: Never, spec.containers.0.restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [0,1,2, 3, 4, 5, 6, 7, 8, 9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99,100,101,102,103,104,105,106,107,108,109,110,111,112,113,114,115,116,117,118,119,120,121,122,123,124,125,126,127,128,129,130,131,132,133,134,135,136,137,138,139,140,141,142,143,144,145,146,147,148,149,150,151,152,153,154,155,156,157,158,159,160,161,162,163,164,165,166,167,168,169,170,171,172,173,174,175,176,177,178,179,180,181,182,183,184,185,186,187,188,189,190,191,192,193,194,195,196,197,198,199,200,201,202,203,204,205,206,207,208,209,210,211,212,213,214,215,216,217,218,219,220,221,222,223,224,225,226,227,228,229,230,231,232,233,234,235,236,237,238,239,240,241,242,243,244,245,246,247,248,249,250,251,252,253,254,255]}}]}}
  - {<<: *try, edit: {spec.containers.0.restartPolicy: Never, spec.containers.0.restartPolicyRules: [*restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart, *restart]}}
  - *pod
  - {<<: *debug, body: {spec: {ephemeralContainers: [{<<: *i, restartPolicy: Never}]}}}
  - {<<: *debug, body: {spec: {ephemeralContainers: [{<<: *i, restartPolicy: Never, restartPolicyRules: [*restart]}]}}}
  - {<<: *debug, body: {spec: {ephemeralContainers: [{<<: *i, restartPolicyRules: [*restart]}]}}}
  - {<<: *debug, body: {spec: {ephemeralContainers: [{<<: *i, restartPolicy: x}]}}}
  - {<<: *debug, body: {spec: {ephemeralContainers: [{<<: *i, env: [*file]}]}}}
  - {<<: *debug, body: {spec: {ephemeralContainers: [{<<: *i, lifecycle: {stopSignal: SIGTERM}}]}}}
- name: which ended containers may run again in a pod with the policy Never
  steps:
  - {<<: *pod, edit: {spec.restartPolicy: Never, spec.containers: [*c, {<<: *c, name: d}, {<<: *c, name: e, restartPolicy: Always}, {<<: *c, name: f, restartPolicy: Never}, {<<: *c, name: g, restartPolicy: OnFailure}, {<<: *c, name: h, restartPolicy: Never, restartPolicyRules: [*restart]}, {<<: *c, name: j, restartPolicy: Never, restartPolicyRules: [*restart]}], spec.initContainers: [*i, {<<: *i, name: k}, {<<: *i, name: l, restartPolicy: Always}, {<<: *i, name: m, restartPolicy: Never}, {<<: *i, name: o, restartPolicy: Never, restartPolicyRules: [*restart]}]}}
  - {<<: *status, body: {status: {containerStatuses: [{name: c, state: {terminated: {exitCode: 0}}}, {name: d, state: {terminated: {exitCode: 1}}}, {name: e, state: {terminated: {exitCode: 0}}}, {name: f, state: {terminated: {exitCode: 1}}}, {name: g, state: {terminated: {exitCode: 1}}}, {name: h, state: {terminated: {exitCode: 42}}}, {name: j, state: {terminated: {exitCode: 1}}}, {name: z, state: {terminated: {exitCode: 0}}}], initContainerStatuses: [{name: i, state: {terminated: {exitCode: 0}}}, {name: k, state: {terminated: {exitCode: 1}}}, {name: l, state: {terminated: {exitCode: 0}}}, {name: m, state: {terminated: {exitCode: 1}}}, {name: o, state: {terminated: {exitCode: 42}}}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {running: {}}}, {name: d, state: {running: {}}}, {name: e, state: {running: {}}}, {name: f, state: {running: {}}}, {name: g, state: {running: {}}}, {name: h, state: {running: {}}}, {name: j, state: {running: {}}}, {name: z, state: {running: {}}}], initContainerStatuses: [{name: i, state: {running: {}}}, {name: k, state: {running: {}}}, {name: l, state: {running: {}}}, {name: m, state: {running: {}}}, {name: o, state: {running: {}}}]}}}
- name: which ended containers may run again in a pod with the policy OnFailure
  steps:
  - {<<: *pod, edit: {spec.restartPolicy: OnFailure, spec.containers: [*c, {<<: *c, name: d}, {<<: *c, name: e, restartPolicy: Always}, {<<: *c, name: f, restartPolicy: Never}, {<<: *c, name: g, restartPolicy: OnFailure}, {<<: *c, name: h, restartPolicy: Never, restartPolicyRules: [*restart]}, {<<: *c, name: j, restartPolicy: Never, restartPolicyRules: [*restart]}], spec.initContainers: [*i, {<<: *i, name: k}, {<<: *i, name: l, restartPolicy: Always}, {<<: *i, name: m, restartPolicy: Never}, {<<: *i, name: o, restartPolicy: Never, restartPolicyRules: [*restart]}]}}
  - {<<: *status, body: {status: {containerStatuses: [{name: c, state: {terminated: {exitCode: 0}}}, {name: d, state: {terminated: {exitCode: 1}}}, {name: e, state: {terminated: {exitCode: 0}}}, {name: f, state: {terminated: {exitCode: 1}}}, {name: g, state: {terminated: {exitCode: 1}}}, {name: h, state: {terminated: {exitCode: 42}}}, {name: j, state: {terminated: {exitCode: 1}}}, {name: z, state: {terminated: {exitCode: 0}}}], initContainerStatuses: [{name: i, state: {terminated: {exitCode: 0}}}, {name: k, state: {terminated: {exitCode: 1}}}, {name: l, state: {terminated: {exitCode: 0}}}, {name: m, state: {terminated: {exitCode: 1}}}, {name: o, state: {terminated: {exitCode: 42}}}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {running: {}}}, {name: d, state: {running: {}}}, {name: e, state: {running: {}}}, {name: f, state: {running: {}}}, {name: g, state: {running: {}}}, {name: h, state: {running: {}}}, {name: j, state: {running: {}}}, {name: z, state: {running: {}}}], initContainerStatuses: [{name: i, state: {running: {}}}, {name: k, state: {running: {}}}, {name: l, state: {running: {}}}, {name: m, state: {running: {}}}, {name: o, state: {running: {}}}]}}}
- name: which ended containers may run again in a pod with the policy Always
  steps:
  - {<<: *pod, edit: {spec.restartPolicy: Always, spec.containers: [*c, {<<: *c, name: d}, {<<: *c, name: e, restartPolicy: Always}, {<<: *c, name: f, restartPolicy: Never}, {<<: *c, name: g, restartPolicy: OnFailure}, {<<: *c, name: h, restartPolicy: Never, restartPolicyRules: [*restart]}, {<<: *c, name: j, restartPolicy: Never, restartPolicyRules: [*restart]}], spec.initContainers: [*i, {<<: *i, name: k}, {<<: *i, name: l, restartPolicy: Always}, {<<: *i, name: m, restartPolicy: Never}, {<<: *i, name: o, restartPolicy: Never, restartPolicyRules: [*restart]}]}}
  - {<<: *status, body: {status: {containerStatuses: [{name: c, state: {terminated: {exitCode: 0}}}, {name: d, state: {terminated: {exitCode: 1}}}, {name: e, state: {terminated: {exitCode: 0}}}, {name: f, state: {terminated: {exitCode: 1}}}, {name: g, state: {terminated: {exitCode: 1}}}, {name: h, state: {terminated: {exitCode: 42}}}, {name: j, state: {terminated: {exitCode: 1}}}, {name: z, state: {terminated: {exitCode: 0}}}], initContainerStatuses: [{name: i, state: {terminated: {exitCode: 0}}}, {name: k, state: {terminated: {exitCode: 1}}}, {name: l, state: {terminated: {exitCode: 0}}}, {name: m, state: {terminated: {exitCode: 1}}}, {name: o, state: {terminated: {exitCode: 42}}}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {running: {}}}, {name: d, state: {running: {}}}, {name: e, state: {running: {}}}, {name: f, state: {running: {}}}, {name: g, state: {running: {}}}, {name: h, state: {running: {}}}, {name: j, state: {running: {}}}, {name: z, state: {running: {}}}], initContainerStatuses: [{name: i, state: {running: {}}}, {name: k, state: {running: {}}}, {name: l, state: {running: {}}}, {name: m, state: {running: {}}}, {name: o, state: {running: {}}}]}}}
- name: a rule that restarts all containers lets every one run again
  since: "1.36"
  steps:
  - {<<: *pod, edit: {spec.restartPolicy: Never, spec.containers: [*c, {<<: *c, name: d, restartPolicy: Never, restartPolicyRules: [*all]}], spec.initContainers: [*i]}}
  - {<<: *status, body: {status: {containerStatuses: [{name: c, state: {terminated: {exitCode: 0}}}, {name: d, state: {terminated: {exitCode: 1}}}], initContainerStatuses: [{name: i, state: {terminated: {exitCode: 0}}}], ephemeralContainerStatuses: [{name: e, state: {terminated: {exitCode: 0}}}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {running: {}}}, {name: d, state: {running: {}}}], initContainerStatuses: [{name: i, state: {running: {}}}], ephemeralContainerStatuses: [{name: e, state: {running: {}}}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {waiting: {reason: RestartingAllContainers}}}, {name: d, state: {waiting: {reason: RestartingAllContainers}}}], initContainerStatuses: [{name: i, state: {waiting: {reason: RestartingAllContainers}}}]}}}
  - {<<: *status, body: {status: {containerStatuses: [{name: c, state: {terminated: {exitCode: 0}}}, {name: d, state: {terminated: {exitCode: 42}}}], initContainerStatuses: [{name: i, state: {terminated: {exitCode: 0}}}], ephemeralContainerStatuses: [{name: e, state: {terminated: {exitCode: 0}}}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {running: {}}}, {name: d, state: {running: {}}}], initContainerStatuses: [{name: i, state: {running: {}}}], ephemeralContainerStatuses: [{name: e, state: {running: {}}}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {waiting: {reason: RestartingAllContainers}}}, {name: d, state: {waiting: {reason: RestartingAllContainers}}}], initContainerStatuses: [{name: i, state: {waiting: {reason: RestartingAllContainers}}}]}}}
  - {<<: *status, body: {status: {conditions: [{type: AllContainersRestarting, status: "True"}]}}}
  - *row
  - {<<: *report, body: {status: {containerStatuses: [{name: c, state: {running: {}}}, {name: d, state: {running: {}}}], initContainerStatuses: [{name: i, state: {running: {}}}]}}}
- name: a variable from a file needs an empty directory
  steps:
  - {<<: *try, edit: {spec.containers.0.env: [*file], spec.volumes: [{name: v, hostPath: {path: /a}}]}}
  - {<<: *try, edit: {spec.initContainers: [{<<: *i, env: [*file]}]}}
  - {<<: *try, edit: {spec.containers.0.env: [*file], spec.containers.0.env.0.valueFrom.fileKeyRef.path: /a, spec.volumes: [*memory]}}
  - {<<: *try, edit: {spec.containers.0.env: [*file], spec.containers.0.env.0.valueFrom.fileKeyRef.path: ..a, spec.volumes: [*memory]}}
  - {<<: *try, edit: {spec.containers.0.env: [*file], spec.containers.0.env.0.valueFrom.fileKeyRef.path: a/../b, spec.volumes: [*memory]}}
  - {<<: *try, edit: {spec.containers.0.env: [*file], spec.containers.0.env.0.valueFrom.fileKeyRef.key: a=b, spec.volumes: [*memory]}}
  - {<<: *template, edit: {template.spec.containers.0.env: [*file]}}
- name: the host name override
  steps:
  - {<<: *try, edit: {spec.hostnameOverride: a, spec.hostNetwork: true}}
  - {<<: *try, edit: {spec.hostnameOverride: a, spec.setHostnameAsFQDN: true}}
  - {<<: *try, edit: {spec.hostnameOverride: "", spec.hostNetwork: true}}
  - {<<: *try, edit: {spec.hostnameOverride: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb}}
  - {<<: *try, edit: {spec.hostnameOverride: a, spec.hostname: b, spec.subdomain: c}}
- name: image volumes
  steps:
  - {<<: *try, edit: {spec.volumes: [{name: v, image: {reference: a}}]}, only: [details.causes, spec.volumes]}
  - {<<: *try, edit: {spec.volumes: [{name: v, image: {reference: " a"}}]}, only: [details.causes, spec.volumes]}
  - {<<: *try, edit: {spec.volumes: [{name: v, image: {}}]}, only: [details.causes, spec.volumes]}
  - {<<: *template, edit: {template.spec.volumes: [{name: v, image: {}}]}, only: [details.causes, template.spec.volumes]}
- name: projected trust bundles and certificates
  steps:
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, credentialBundlePath: a}}]}}]}, only: [details.causes, spec.volumes]}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, certificateChainPath: a}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a/b}}, {clusterTrustBundle: {name: a, path: a}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a}}, {clusterTrustBundle: {name: a, path: a}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: a}}, {clusterTrustBundle: {name: a, path: a}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a}, clusterTrustBundle: {name: a, path: b}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, maxExpirationSeconds: 3599}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, maxExpirationSeconds: 7862400}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, maxExpirationSeconds: 7862401}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, signerName: kubernetes.io/a, maxExpirationSeconds: 86401}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, signerName: a.kubernetes.io/a, maxExpirationSeconds: 86401}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, signerName: kubernetes.io/legacy-unknown}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, keyType: MLDSA44}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, keyType: RSA3072}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, userAnnotations: {Example.com/A: b}}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{podCertificate: {<<: *certificate, keyPath: a, userAnnotations: {example.com/a/b: b}}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: a, name: "a:B"}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: a, name: "A:b"}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: a, name: "a:"}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: a, signerName: example.com/a}}]}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: a, signerName: example.com/a, labelSelector: {matchLabels: {a: "!"}}}}]}}]}}
- name: a static pod cannot name other objects
  steps:
  - {<<: *try, edit: {metadata.annotations: {kubernetes.io/config.mirror: a}, spec.nodeName: a, spec.resourceClaims: [{name: a, resourceClaimName: a}]}}
  - {<<: *try, edit: {metadata.annotations: {kubernetes.io/config.mirror: a}, spec.nodeName: a, spec.volumes: [{name: v, configMap: {name: a}}]}}
  - {<<: *try, edit: {metadata.annotations: {kubernetes.io/config.mirror: a}, spec.nodeName: a, spec.volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]}}
- name: stop signals and probes
  steps:
  - {<<: *try, edit: {spec.os: {name: windows}, spec.containers.0.lifecycle: {stopSignal: SIGKILL}}}
  - {<<: *try, edit: {spec.os: {name: windows}, spec.containers.0.lifecycle: {stopSignal: SIGTERM}}}
  - {<<: *try, edit: {spec.os: {name: windows}, spec.containers.0.lifecycle: {stopSignal: SIGUSR1}}}
  - {<<: *try, edit: {spec.os: {name: linux}, spec.initContainers: [{<<: *i, restartPolicy: Always, lifecycle: {stopSignal: x}}]}}
  - {<<: *try, edit: {spec.containers.0.livenessProbe: {httpGet: {port: 1, scheme: HTTPS, protocol: HTTP2}}}}
  - {<<: *try, edit: {spec.containers.0.livenessProbe: {httpGet: {port: 1, host: a, protocol: HTTP2}}}}
  - {<<: *try, edit: {spec.containers.0.livenessProbe: {httpGet: {port: 1, scheme: HTTPS, host: a, protocol: HTTP1}}}}
  - {<<: *try, edit: {spec.containers.0.lifecycle: {preStop: {httpGet: {port: 1, scheme: HTTPS, protocol: HTTP2}}}}}
  - {<<: *try, edit: {spec.containers.0.lifecycle: {preStop: {httpGet: {port: 1, protocol: x}}}}}
  - {<<: *try, edit: {spec.containers.0.lifecycle: {preStop: {httpGet: {port: 1, protocol: HTTP2}}}}, only: [details.causes, spec.containers.0.lifecycle]}
- name: the owners and modes of files in volumes
  since: "1.37"
  steps:
  - {<<: *try, edit: {spec.volumes: [{name: v, emptyDir: {mode: 1023}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, emptyDir: {mode: 1024}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, secret: {secretName: a, defaultUser: 2147483647}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, secret: {secretName: a, defaultUser: 2147483648}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, projected: {sources: [{downwardAPI: {items: [{path: a, user: -1, fieldRef: {fieldPath: metadata.name}}]}}]}}]}}
  - {<<: *try, edit: {spec.os: {name: windows}, spec.volumes: [{name: v, emptyDir: {mode: 1}}]}}
  - {<<: *try, edit: {spec.os: {name: windows}, spec.volumes: [{name: v, secret: {secretName: a, defaultUser: 1, items: [{key: a, path: a, user: 1}]}}]}}
  - {<<: *try, edit: {spec.os: {name: windows}, spec.volumes: [{name: v, projected: {defaultUser: 1, sources: [{serviceAccountToken: {path: a, user: 1}}]}}]}}
- name: addresses with several readings
  steps:
  - {<<: *try, edit: {spec.hostAliases: [{ip: "010.0.0.1"}], spec.dnsConfig: {nameservers: ["010.0.0.1"]}}}
  - {<<: *try, edit: {spec.hostAliases: [{ip: "::ffff:1.2.3.4"}], spec.dnsConfig: {nameservers: ["::ffff:1.2.3.4"]}}}
  - {<<: *try, edit: {spec.hostAliases: [{ip: "2001:DB8:0::1"}], spec.dnsConfig: {nameservers: ["2001:DB8:0::1"]}}}
  - *pod
  - {<<: *report, body: {status: {podIPs: [{ip: "010.0.0.1"}], hostIP: "010.0.0.1", hostIPs: [{ip: "010.0.0.1"}]}}}
  - {<<: *report, body: {status: {podIPs: [{ip: "2001:DB8:0::1"}], hostIP: "2001:DB8:0::1", hostIPs: [{ip: "2001:DB8:0::1"}]}}}
  - {<<: *report, body: {status: {hostIP: "010.0.0.1"}}}
- name: how a pod's own resources are completed
  steps:
  - {<<: *own, edit: {spec.resources: {}, spec.containers.0.resources: *small}}
  - {<<: *own, edit: {spec.resources: {}, spec.containers.0.resources: *fixed}}
  - {<<: *own, edit: {spec.resources: {}, spec.containers.0.resources: *fixed, spec.initContainers: [*i]}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 500m}}, spec.containers.0.resources: *small}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 500m}}, spec.containers.0.resources: *fixed}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 500m}}, spec.containers.0.resources: *fixed, spec.initContainers: [*i]}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1, memory: 128Mi}}, spec.containers.0.resources: *small}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1, memory: 128Mi}}, spec.containers.0.resources: *fixed}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1, memory: 128Mi}}, spec.containers.0.resources: *fixed, spec.initContainers: [*i]}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 2}}, spec.containers.0.resources: *small}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 2}}, spec.containers.0.resources: *fixed}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 2}}, spec.containers.0.resources: *fixed, spec.initContainers: [*i]}}
  - {<<: *own, edit: {spec.resources: {limits: {cpu: 2}}, spec.containers.0.resources: *small}}
  - {<<: *own, edit: {spec.resources: {limits: {cpu: 2}}, spec.containers.0.resources: *fixed}}
  - {<<: *own, edit: {spec.resources: {limits: {cpu: 2}}, spec.containers.0.resources: *fixed, spec.initContainers: [*i]}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1}}, spec.containers: [{<<: *c, resources: *small}, *i]}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1}}, spec.containers: [{<<: *c, resources: *small}, {<<: *i, resources: *small}]}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1}}, spec.containers.0.resources: {requests: {memory: 1Mi}}}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1}}, spec.containers.0.resources: {limits: {cpu: 0}}}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1}}, spec.containers: [{<<: *c, resources: {limits: {cpu: 1, hugepages-2Mi: 4Mi}}}, *i]}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1, hugepages-2Mi: 4Mi}}, spec.containers.0.resources: {limits: {cpu: 1, hugepages-2Mi: 4Mi}}}}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 1, hugepages-2Mi: 8Mi}}, spec.containers.0.resources: {limits: {cpu: 1, hugepages-2Mi: 4Mi}}}}
  - {<<: *own, edit: {spec.resources: {limits: {hugepages-2Mi: 4Mi}}, spec.containers.0.resources: *fixed}}
  - {<<: *own, edit: {spec.resources: {limits: {hugepages-2Mi: 4Mi}}}}
  - {<<: *own, edit: {spec.resources: {}, spec.containers.0.resources: {limits: {cpu: 1, hugepages-2Mi: 4Mi}}}}
  - {<<: *own, edit: {spec.resources: {limits: {cpu: 500m}}, spec.initContainers: [{<<: *i, resources: *small}]}}
  - {<<: *own, edit: {spec.resources: {limits: {cpu: 500m}}, spec.initContainers: [{<<: *i, resources: *small, restartPolicy: Always}]}}
  - {<<: *own, edit: {spec.resources: {limits: {cpu: 500m}}, spec.containers.0.resources: *small}}
- name: a pod's own resources are completed after its containers' defaults
  steps:
  - {post: /api/v1/namespaces/$NS/limitranges, body: {metadata: {name: a}, spec: {limits: [{type: Container, default: {cpu: 500m, memory: 64Mi}, defaultRequest: {cpu: 200m, memory: 32Mi}}]}}, quiet: true}
  - {<<: *own, edit: {spec.resources: {limits: {cpu: 2}}}, only: [details.causes, spec.resources, status.qosClass, metadata.managedFields.0.fieldsV1.f:spec.f:resources]}
  - {<<: *own, edit: {spec.resources: {requests: {cpu: 300m}}}, only: [details.causes, spec.resources, status.qosClass, metadata.managedFields.0.fieldsV1.f:spec.f:resources]}
- name: resizing a pod with resources of its own
  steps:
  - {<<: *pod, edit: {spec.resources: {requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi}}, spec.containers.0.resources: {requests: {cpu: 100m}}}}
  - {<<: *resize, body: {spec: {resources: {requests: {cpu: 1500m}}}}}
  - {<<: *resize, body: {spec: {resources: {requests: {cpu: 2}}}}}
  - {<<: *resize, body: {spec: {resources: {requests: {cpu: 50m}}}}}
  - {<<: *resize, body: {spec: {resources: {requests: {cpu: null}}}}}
  - {<<: *resize, body: {spec: {resources: {limits: {memory: null}}}}}
  - {<<: *resize, body: {spec: {resources: {requests: {memory: null}, limits: {memory: null}}}}}
  - {<<: *resize, body: {spec: {resources: {limits: {hugepages-2Mi: 2Mi}}}}}
  - {<<: *resize, body: {spec: {resources: null}}}
  - {<<: *resize, body: {spec: {containers: [{name: c, resources: {requests: {cpu: 200m}}}]}}}
  - {<<: *resize, body: {spec: {containers: [{name: c, resources: {limits: {cpu: 1500m}}}]}}}
  - {<<: *set, body: {spec: {resources: {requests: {cpu: 1500m}}}}}
  - {<<: *set, body: {spec: {resources: {requests: {cpu: null}}}}}
- name: a resize that gives a pod resources of its own
  steps:
  - {<<: *pod, edit: {spec.containers.0.resources: *small}}
  - {<<: *resize, body: {spec: {resources: {limits: {cpu: 2}}}}}
  - {<<: *resize, body: {spec: {resources: {requests: {cpu: 500m}}}}}
  - {<<: *resize, body: {spec: {resources: {}}}}
- name: a resize that completes the resources of a pod
  steps:
  - {<<: *pod, edit: {spec.resources: {requests: {cpu: 1}}}}
  - {<<: *resize, body: {spec: {resources: {limits: {memory: 1Gi}}}}}
  - {<<: *resize, body: {spec: {containers: [{name: c, resources: *small}]}}}
- name: resizing init containers and volumes in memory
  steps:
  - {<<: *pod, edit: {spec.containers.0.resources: *small, spec.initContainers: [{<<: *i, resources: *small}], spec.volumes: [*memory, {name: w, emptyDir: {sizeLimit: 10Mi}}, {name: x, emptyDir: {medium: Memory}}]}}
  - {<<: *resize, body: {spec: {initContainers: [{name: i, resources: {requests: {cpu: 200m}}}]}}}
  - {<<: *resize, body: {spec: {initContainers: [{name: i, resources: {limits: {cpu: null}}}]}}}
  - {<<: *resize, body: {spec: {initContainers: [{name: i, resources: {limits: {ephemeral-storage: 1Gi}}}]}}}
  - {<<: *resize, body: {spec: {initContainers: [{name: i, resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}]}}}
  - {<<: *resize, body: {spec: {initContainers: [{name: i, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}], resources: {requests: {cpu: 200m}}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: v, emptyDir: {sizeLimit: 20Mi}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: v, emptyDir: {sizeLimit: 0}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: v, emptyDir: {sizeLimit: null}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: v, emptyDir: {medium: ""}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: w, emptyDir: {sizeLimit: 20Mi}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: x, emptyDir: {sizeLimit: 20Mi}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: z, emptyDir: {}}]}}}
  - {<<: *resize, body: {spec: {volumes: [{name: v, emptyDir: null, hostPath: {path: /a}}]}}}
  - {<<: *resize, type: json, body: [{op: replace, path: /spec/volumes/0/name, value: z}]}
  - {<<: *set, body: {spec: {volumes: [{name: v, emptyDir: {sizeLimit: 20Mi}}]}}}
  - {<<: *status, body: {status: {containerStatuses: [{name: c, state: {running: {}}}]}}}
  - {<<: *resize, body: {spec: {containers: [{name: c, resources: {requests: {cpu: 200m}}}]}}}
- name: the health of resources
  since: "1.36"
  steps:
  - {<<: *pod, edit: {spec.resourceClaims: [{name: a, resourceClaimName: a}], spec.containers.0.resources: {limits: {example.com/gpu: 1, cpu: 1}, claims: [{name: a, request: r}]}, spec.initContainers: [*i]}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, allocatedResourcesStatus: [{name: "claim:a/r"}]}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, allocatedResourcesStatus: [{name: "claim:a"}]}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, allocatedResourcesStatus: [{name: cpu}]}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, allocatedResourcesStatus: [{name: "claim:b/q"}]}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: c, allocatedResourcesStatus: [{name: cpu, resources: [{resourceID: a, health: Unknown, message: xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx}]}]}]}}}
  - {<<: *report, body: {status: {containerStatuses: [{name: z, allocatedResourcesStatus: [{name: x, resources: [{resourceID: a, health: x}]}]}]}}}
  - {<<: *report, body: {status: {initContainerStatuses: [{name: i, allocatedResourcesStatus: [{name: cpu}]}]}}}
  - {<<: *report, body: {status: {ephemeralContainerStatuses: [{name: c, allocatedResourcesStatus: [{name: cpu}]}]}}}
  - {<<: *report, body: {status: {extendedResourceClaimStatus: {resourceClaimName: b, requestMappings: [{containerName: c, resourceName: example.com/gpu, requestName: q}]}, containerStatuses: [{name: c, allocatedResourcesStatus: [{name: "claim:b/q"}]}]}}}
  - {<<: *report, body: {status: {extendedResourceClaimStatus: {resourceClaimName: b, requestMappings: [{containerName: c, resourceName: example.com/gpu, requestName: q}, {containerName: c, resourceName: example.com/gpu, requestName: r}]}}}}
  - {<<: *report, body: {status: {extendedResourceClaimStatus: {resourceClaimName: b, requestMappings: [{containerName: c, resourceName: example.com/gpu, requestName: q}, {containerName: i, resourceName: example.com/gpu, requestName: q}]}}}}
  - {<<: *report, body: {status: {extendedResourceClaimStatus: {resourceClaimName: b, requestMappings: [{containerName: c, resourceName: example.com/gpu, requestName: q}, {containerName: c, resourceName: cpu, requestName: r}]}}}}
- name: what a status write that leaves fields out keeps
  steps:
  - {<<: *pod, edit: {spec.resourceClaims: [{name: a, resourceClaimTemplateName: a}], spec.containers.0.resources.limits: {example.com/gpu: 1}}}
  - {<<: *status, body: {status: &full {observedGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 1}], resourceClaimStatuses: [{name: a, resourceClaimName: b}], extendedResourceClaimStatus: {resourceClaimName: b, requestMappings: [{containerName: c, resourceName: example.com/gpu, requestName: q}]}, allocatedResources: {cpu: 1}, resources: *small}}, only: [details.causes, status]}
  - {<<: *report, body: {status: {observedGeneration: null, conditions: [{type: Ready, status: "True"}], resourceClaimStatuses: null, extendedResourceClaimStatus: null, allocatedResources: null, resources: null}}, only: [details.causes, status]}
  - {<<: *status, body: {metadata: {finalizers: [example.com/a]}}}
  - {delete: /api/v1/namespaces/$NS/pods/a, quiet: true}
  - {<<: *report, body: {status: {observedGeneration: null, conditions: [{type: Ready, status: "True"}], resourceClaimStatuses: null, extendedResourceClaimStatus: null, allocatedResources: null, resources: null}}, only: [details.causes, status]}
- name: a bound pod has no nominated node
  steps:
  - *pod
  - {<<: *status, body: {status: {nominatedNodeName: a}}}
  - {post: /api/v1/namespaces/$NS/pods/a/binding, body: {metadata: {name: a, labels: {topology.kubernetes.io/zone: z, other: b}, annotations: {a: b}}, target: {name: b}}, quiet: true}
  - {get: /api/v1/namespaces/$NS/pods/a, only: [status, metadata.labels, metadata.generation]}
  - {<<: *report, body: {status: {nominatedNodeName: c}}}
  - {<<: *report, body: {status: {nominatedNodeName: b}}}
  - {<<: *report, body: {status: {nominatedNodeName: null}}}
- name: fields that came with gates
  steps:
  - {<<: *try, edit: {metadata.annotations: {controller.kubernetes.io/pod-deletion-cost: x}}}
  - {<<: *try, edit: {spec.hostUsers: false, spec.containers.0.securityContext: {procMount: Unmasked}}, only: [details.causes, spec.hostUsers, spec.containers.0.securityContext]}
  - {<<: *try, edit: {spec.containers.0.securityContext: {procMount: Unmasked}}, only: [details.causes, spec.hostUsers, spec.containers.0.securityContext]}
  - {<<: *try, edit: {spec.containers.0.securityContext: {procMount: ""}}, only: [details.causes, spec.hostUsers, spec.containers.0.securityContext]}
  - {<<: *try, edit: {spec.hostUsers: false, spec.hostNetwork: true, spec.hostPID: true, spec.hostIPC: true}}
  - {<<: *try, edit: {spec.tolerations: [{key: a, operator: Gt, value: "1"}]}}
  - {<<: *try, edit: {spec.securityContext: {seLinuxChangePolicy: MountOption}}}
  - {<<: *try, edit: {metadata.labels: {a: b}, spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [a], labelSelector: {}}]}, only: [details.causes, spec.topologySpreadConstraints]}
  - {<<: *try, edit: {metadata.labels: {a: b}, spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [a], labelSelector: {matchLabels: {a: b}}}]}, only: [details.causes, spec.topologySpreadConstraints]}
  - {<<: *try, edit: {metadata.labels: {a: b}, spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [c], labelSelector: {matchLabels: {c: b}}}]}, only: [details.causes, spec.topologySpreadConstraints]}
  - {<<: *try, edit: {metadata.labels: {a: b}, spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [c], labelSelector: {matchExpressions: [{key: c, operator: Exists}]}}]}, only: [details.causes, spec.topologySpreadConstraints]}
  - {<<: *try, edit: {metadata.labels: {a: b}, spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: ["!"], labelSelector: {}}]}, only: [details.causes, spec.topologySpreadConstraints]}
  - {<<: *try, edit: {metadata.labels: {a: b}, spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: ["!"]}]}, only: [details.causes, spec.topologySpreadConstraints]}
  - {<<: *try, edit: {spec.volumes: [{name: v, gitRepo: {repository: a}}]}}
  - {<<: *try, edit: {spec.volumes: [{name: v, portworxVolume: {volumeID: a}}]}}
- name: fields of a container and its status that came with gates
  steps:
  - {<<: *pod, edit: {spec.containers.0.resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}], spec.containers.0.resources: {claims: [{name: a}]}, spec.resourceClaims: [{name: a, resourceClaimName: a}], spec.securityContext: {supplementalGroupsPolicy: Strict, seLinuxChangePolicy: Recursive}, spec.volumes: [{name: v, image: {reference: a}}], spec.containers.0.volumeMounts: [{name: v, mountPath: /v, subPath: a}]}, only: [details.causes, spec.containers, spec.securityContext, spec.resourceClaims]}
  - {<<: *status, body: {status: {resize: InProgress, conditions: [{type: PodResizePending, status: "True"}], containerStatuses: [{name: c, stopSignal: SIGTERM, resources: *fixed, allocatedResources: {cpu: 1}, user: {linux: {uid: 1}}, allocatedResourcesStatus: [{name: "claim:a", resources: [{resourceID: a, health: Healthy, message: a}]}]}]}}, only: [details.causes, status]}
  - {get: /api/v1/namespaces/$NS/pods/a/resize, only: [kind]}
- name: an update may leave out what was completed in a pod's resources
  steps:
  - {<<: *pod, edit: {spec.resources: {limits: {cpu: 2}}, spec.containers.0.resources: *small}}
  - {<<: *set, body: {spec: {resources: {requests: null}}}, only: [details.causes, spec.resources, metadata.generation]}
  - {<<: *set, body: {spec: {resources: {limits: {memory: null}}}}, only: [details.causes, spec.resources, metadata.generation]}
  - {<<: *set, body: {spec: {resources: null}}, only: [details.causes, spec.resources, metadata.generation]}
  - {<<: *set, body: {spec: {resources: {requests: null, limits: null}}}, only: [details.causes, spec.resources, metadata.generation]}
  - {<<: *resize, body: {spec: {resources: {requests: null, limits: null}}}}
  - {<<: *resize, body: {spec: {resources: {limits: {memory: null}}}}}
- name: what a quota is charged for a resize and for devices
  since: "1.35"
  steps:
  - {post: /api/v1/namespaces/$NS/resourcequotas, body: {metadata: {name: a}, spec: {hard: &hard {requests.cpu: 9, requests.deviceclass.resource.kubernetes.io/quota: 9, requests.example.com/quota: 9}}}, quiet: true}
  - {patch: /api/v1/namespaces/$NS/resourcequotas/a/status, type: merge, body: {status: {hard: *hard, used: {requests.cpu: 0, requests.deviceclass.resource.kubernetes.io/quota: 0, requests.example.com/quota: 0}}}, quiet: true}
  - {post: /apis/resource.k8s.io/v1/deviceclasses, body: {metadata: {name: quota}, spec: {extendedResourceName: example.com/quota}}, quiet: true}
  - {sleep: 0.5}
  - {<<: *pod, edit: {spec.resources: {requests: {cpu: 1}}, spec.containers.0.resources: {limits: {deviceclass.resource.kubernetes.io/quota: 1, example.com/quota: 2}}}}
  - {get: /api/v1/namespaces/$NS/resourcequotas/a, only: [status.used]}
  - {<<: *status, body: {status: {resources: {requests: {cpu: 2}}, allocatedResources: {cpu: 2}}}}
  - {<<: *resize, patch: /api/v1/namespaces/$NS/pods/a/resize, body: {spec: {resources: {requests: {cpu: 3}}}}}
  - {post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims, body: {metadata: {name: a}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: quota, count: 4}}]}}}, quiet: true}
  - {get: /api/v1/namespaces/$NS/resourcequotas/a, only: [status.used]}
  - {<<: *try, edit: {metadata.name: b, spec.resources: {requests: {cpu: 1}}, spec.containers.0.resources: {limits: {deviceclass.resource.kubernetes.io/quota: 500m}}}}
  - {<<: *try, edit: {metadata.name: b, spec.resources: {requests: {cpu: 1}}, spec.containers.0.resources: {requests: {deviceclass.resource.kubernetes.io/quota: 1}}}}
