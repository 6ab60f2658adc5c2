# What admission and CEL do differently from one version to the next. A case's node is called $NS.
- flags: [--enable-admission-plugins=NodeRestriction]
  anchors:
  - &rule spec.versions.0.schema.openAPIV3Schema.x-kubernetes-validations.0.rule
  - &crd
    post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All
    quiet: true
    body:
      metadata: {name: widgets.$NS.example.com}
      spec:
        group: $NS.example.com
        scope: Cluster
        names: {plural: widgets, kind: Widget}
        versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              x-kubernetes-validations: [{rule: "true"}]
              properties:
                l: {type: array, maxItems: 10, items: {type: integer}, default: [2, 1, 2]}
                many: {type: array, maxItems: 3000, items: {type: integer}}
                m: {type: object, maxProperties: 10, additionalProperties: {type: integer}, default: {a-b: 1}}
                s: {type: string, maxLength: 100}
                text: {type: string}
  - &bad-crd {<<: *crd, code: 422}
  - &condition webhooks.0.matchConditions
  - &hook
    post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
    quiet: true
    body:
      metadata: {name: $NS}
      webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: $HOOK/deny, caBundle: $CA}}]
  - &level {patch: /api/v1/namespaces/$NS, type: merge, quiet: true}
  - &node
    post: /api/v1/nodes
    body:
      metadata: {name: $NS, labels: {topology.kubernetes.io/zone: z, topology.kubernetes.io/region: r, topology.kubernetes.io/rack: x}}
      status: {allocatable: {cpu: "4", memory: 4Gi}}
    save: {NODE: metadata.uid}
    quiet: true
  - &cpu {requests: {cpu: "1"}}
  - &pod {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: i, resources: *cpu}]}}, quiet: true}
  - &try-pod {<<: *pod, post: "/api/v1/namespaces/$NS/pods?dryRun=All"}
  - &context spec.containers.0.securityContext
  - &safe {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
  - &resize {patch: "/api/v1/namespaces/$NS/pods/a/resize?dryRun=All", type: strategic, only: [reason, details.causes.*.reason]}
  - &quota {post: /api/v1/namespaces/$NS/resourcequotas, body: {metadata: {name: a}}, quiet: true}
  - &counted {patch: /api/v1/namespaces/$NS/resourcequotas/a/status, type: merge, quiet: true}
  - &used {get: /api/v1/namespaces/$NS/resourcequotas/a, only: [status.used], settle: 0.3}
  - &as-node {as: "system:node:$NS", groups: ["system:nodes"], quiet: true}
  - &role {post: /apis/rbac.authorization.k8s.io/v1/clusterroles, body: {metadata: {name: $NS}}, quiet: true}
  - &grant {post: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings, body: {metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: User, name: $NS}, {kind: User, name: "system:node:$NS"}]}, quiet: true}
  - &add-rule {patch: /apis/rbac.authorization.k8s.io/v1/clusterroles/$NS, type: json, quiet: true}

- name: a function is allowed in new expressions from its version on
  steps:
  - {<<: *bad-crd, edit: {*rule : "self.l.sort() == self.l"}}
  - {<<: *bad-crd, edit: {*rule : "self.l.sortBy(x, -x) == self.l"}}
  - {<<: *bad-crd, edit: {*rule : "self.l.includes(1)"}}
  - {<<: *bad-crd, edit: {*rule : "self.m.`a-b` == 1"}}
  - {<<: *hook, edit: {*condition : [{name: a, expression: "lists.range(1) == [0]"}]}, code: 422}
  - {<<: *hook, edit: {*condition : [{name: a, expression: "object.data.includes('a')"}]}, code: 422}

- name: estimates follow the version
  steps:
  - {<<: *crd, edit: {*rule : "matches(self.text, self.text)"}}
  - {<<: *bad-crd, edit: {*rule : "url(self.s).getHost().matches('a')"}}
  - {<<: *bad-crd, edit: {*rule : "self.many.sort() == self.many"}}
  - {<<: *bad-crd, edit: {*rule : "self.many.reverse() == self.many"}}

- name: the list extensions
  since: "1.35"
  steps:
  - <<: *crd
    post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
    edit:
      spec.versions.0.schema.openAPIV3Schema.x-kubernetes-validations:
      - rule: self.l.sort() == [1, 2, 2] && self.l.distinct() == [2, 1] && self.l.slice(1, 3).reverse() == [2, 1]
      - rule: "['bb', 'a', 'aa', 'c'].sortBy(x, size(x)) == ['a', 'c', 'bb', 'aa'] && lists.range(2) == [0, 1]"
      - rule: "[self.l, [3]].flatten() == [2, 1, 2, 3] && [[[1]], [[2]]].flatten(2) == [1, 2]"
  - &widget {post: "/apis/$NS.example.com/v1/widgets?dryRun=All", body: {apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}}, only: [l], settle: 1}
  - {<<: *widget, edit: {l: [2, 1]}, code: 422, only: [details.causes]}

- name: a user namespace relaxes the pod security standards
  steps:
  - {<<: *level, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}}
  - {<<: *try-pod, edit: {spec.hostUsers: false, *context : {procMount: Unmasked}}, code: 403, settle: 0.3}
  - {<<: *try-pod, edit: {spec.securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat, value: "1"}, {name: net.ipv4.tcp_slow_start_after_idle, value: "1"}]}}, code: 403}
  - {<<: *level, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/enforce-version: v1.38}}}}
  - {<<: *try-pod, code: 403, settle: 0.3}
  - {<<: *try-pod, edit: {spec.hostUsers: false, *context : {<<: *safe, runAsUser: 0}}, code: 403}
  - {<<: *try-pod, edit: {spec.hostUsers: false, *context : {<<: *safe, runAsNonRoot: true, procMount: Unmasked}}, code: 403}
  - {<<: *level, body: {metadata: {labels: {pod-security.kubernetes.io/enforce-version: v1.34}}}}
  - {<<: *try-pod, edit: {spec.hostUsers: false, *context : *safe}, code: 403, settle: 0.3}

- name: a pod gets the zone and region of its node
  steps:
  - *node
  - {<<: *try-pod, edit: {spec.nodeName: $NS, metadata.labels: {topology.kubernetes.io/zone: mine}}, quiet: false, only: [metadata.labels], settle: 0.3}
  - *pod
  - {post: /api/v1/namespaces/$NS/pods/a/binding, body: {metadata: {name: a, labels: {own: one}}, target: {kind: Node, name: $NS}}, quiet: true}
  - {get: /api/v1/namespaces/$NS/pods/a, only: [metadata.labels]}
  - {<<: *pod, edit: {metadata.name: b}}
  - {post: /api/v1/namespaces/$NS/bindings, body: {metadata: {name: b}, target: {kind: Node, name: $NS}}, quiet: true}
  - {get: /api/v1/namespaces/$NS/pods/b, only: [metadata.labels]}

- name: a resize must suit the pod's node
  steps:
  - {<<: *pod, edit: {spec.nodeName: $NS}}
  - &to-four {<<: *resize, body: {spec: {containers: [{name: c, resources: {requests: {cpu: "4"}}}]}}}
  - *node
  - {<<: *to-four, settle: 0.3}
  - {<<: *to-four, edit: {spec.containers.0.resources.requests.cpu: 4001m}}
  - {patch: /api/v1/nodes/$NS, type: merge, body: {metadata: {labels: {kubernetes.io/os: windows}}}, quiet: true}
  - {<<: *to-four, settle: 0.3}
  - {<<: *resize, body: {}}

- name: a resize needs the features that it uses declared by the node
  since: "1.36"
  steps:
  - *node
  - {<<: *pod, edit: {spec.nodeName: $NS, spec.resources: {requests: {cpu: "2"}}, spec.initContainers: [{name: i, image: i, resources: *cpu}]}}
  - &init {<<: *resize, body: {spec: {initContainers: [{name: i, resources: {requests: {cpu: "2"}}}]}}, code: 403}
  - &whole {<<: *resize, body: {spec: {resources: {requests: {cpu: "3"}}}}, code: 403}
  - {patch: /api/v1/nodes/$NS/status, type: merge, body: {status: {declaredFeatures: [InPlacePodVerticalScalingInitContainers]}}, quiet: true}
  - {<<: *init, settle: 0.3, code: 200}
  - *whole

- name: a limit range sees a pod's own resources
  steps:
  - {post: /api/v1/namespaces/$NS/limitranges, body: {metadata: {name: a}, spec: {limits: [{type: Pod, max: {hugepages-2Mi: 2Mi}}]}}, quiet: true}
  - {<<: *try-pod, edit: {spec.resources: {limits: {cpu: "1", hugepages-2Mi: 2Mi}}}, code: 403, settle: 0.3}

- name: a quota sees a pod's own resources
  steps:
  - {<<: *quota, edit: {spec.hard: &memory {memory: 1Gi}}}
  - {<<: *counted, body: {status: {hard: *memory, used: {memory: "0"}}}}
  - {<<: *try-pod, edit: {spec.resources: *cpu}, settle: 0.3}

- name: a claim's devices count as extended resources, unless its pod has paid for them
  steps:
  - {post: /apis/resource.k8s.io/v1/deviceclasses, body: {metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}, quiet: true}
  - {<<: *quota, edit: {spec.hard: &devices {requests.example.com/gpu: "20", requests.deviceclass.resource.kubernetes.io/gpu: "20"}}}
  - {<<: *counted, body: {status: {hard: *devices, used: {requests.example.com/gpu: "0", requests.deviceclass.resource.kubernetes.io/gpu: "0"}}}}
  - *used
  - {<<: *pod, edit: {spec.containers.0.resources: {limits: {example.com/gpu: "3", deviceclass.resource.kubernetes.io/gpu: "1"}}}, save: {POD: metadata.uid}}
  - *used
  - &claim
    post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims
    quiet: true
    body:
      metadata:
        name: a
        annotations: {resource.kubernetes.io/extended-resource-claim: "true"}
        ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: $POD, controller: true}]
      spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu, count: 5}}]}}
  - *used
  - {<<: *claim, edit: {metadata.name: b}}
  - *used
  - {<<: *claim, edit: {metadata: {name: c}, spec.devices.requests.0.exactly.count: 11}}

- name: webhooks are spared the access reviews, and some names are reserved
  steps:
  - {<<: *hook, edit: {metadata.name: a.static.k8s.io}}
  - <<: *hook
    post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations
    edit: {webhooks.0.rules: [{apiGroups: [authentication.k8s.io], apiVersions: [v1], resources: [tokenreviews], operations: [CREATE]}]}
  - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: a}}, quiet: true, settle: 0.5, code: 403}
  - {delete: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/$NS, quiet: true}

- name: a signer's trust bundle takes the right to attest
  since: "1.37"
  steps:
  - {<<: *role, edit: {rules: [{apiGroups: [certificates.k8s.io], resources: [clustertrustbundles], verbs: ["*"]}]}}
  - *grant
  - &bundle
    post: /apis/certificates.k8s.io/v1/clustertrustbundles
    quiet: true
    body:
      metadata: {name: "example.com:a:$NS"}
      spec:
        signerName: example.com/a
        trustBundle: |
          -----BEGIN CERTIFICATE-----
          MIIBDTCBwKADAgECAhRuvt3S5mvxmUe+/yXqFygq43m+HjAFBgMrZXAwDDEKMAgG
          A1UEAwwBYTAgFw0yNjEyMzEwNzA3MzRaGA8yMTI2MTIwNzA3MDczNFowDDEKMAgG
          A1UEAwwBYTAqMAUGAytlcAMhAPeE9cOAFoTIhtM6Ai6RDw9MXuOvdaNHrWUW5DHk
          266jozIwMDAdBgNVHQ4EFgQUeg8n+vwd3HbMh37x2q6aOAgNpqgwDwYDVR0TAQH/
          BAUwAwEB/zAFBgMrZXADQQDprubZkUnHUpArmfmUB0rD7McL3oBm8JJnupD+ir0o
          0UbR8MovMhB2Hu/cvZp21T6w2ys3R5B5aly8VgXKVB4K
          -----END CERTIFICATE-----
  - {<<: *bundle, post: "/apis/certificates.k8s.io/v1/clustertrustbundles?dryRun=All", as: $NS, edit: {metadata.name: $NS, spec.signerName: null}, settle: 0.3}
  - {<<: *bundle, as: $NS, edit: {metadata.name: "example.com:a:other"}, code: 403}
  - &relabel {patch: "/apis/certificates.k8s.io/v1/clustertrustbundles/example.com:a:$NS", type: merge, as: $NS, body: {metadata: {finalizers: [example.com/a]}}, quiet: true}
  - {<<: *relabel, body: {metadata: {labels: {a: b}}}, code: 403}
  - {<<: *add-rule, body: [{op: add, path: /rules/-, value: {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [example.com/*], verbs: [attest]}}]}
  - {<<: *relabel, body: {metadata: {labels: {a: b}}}, settle: 0.3}

- name: a node asks for certificates only for its pods, and only their signer answers
  since: "1.37"
  steps:
  - *node
  - {<<: *role, edit: {rules: [{apiGroups: [certificates.k8s.io], resources: [podcertificaterequests, podcertificaterequests/status], verbs: ["*"]}]}}
  - *grant
  - {get: /api/v1/namespaces/$NS/serviceaccounts/default, save: {ACCOUNT: metadata.uid}, quiet: true}
  - <<: *pod
    edit: {spec.nodeName: $NS, spec.volumes: [{name: v, projected: {sources: [{podCertificate: {signerName: example.com/a, keyType: ED25519, credentialBundlePath: a}}]}}]}
    save: {POD: metadata.uid}
  - &request
    <<: *as-node
    post: /apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests?dryRun=All
    settle: 0.3
    body:
      metadata: {name: a}
      spec:
        signerName: example.com/a
        podName: a
        podUID: $POD
        serviceAccountName: default
        serviceAccountUID: $ACCOUNT
        nodeName: $NS
        nodeUID: $NODE
        stubPKCS10Request: MH8wMwIBADAAMCowBQYDK2VwAyEA94T1w4AWhMiG0zoCLpEPD0xe4691o0etZRbkMeTbrqOgADAFBgMrZXADQQBhl2K34JxJ6PAjp1jZ2hw986YlcZdkbJeKtguHpkoX+tXFIqtvq6SnNM3VEsiHEcjg3ajxlzIhlpSYkD3FrJ8E
  - {<<: *request, edit: {spec.nodeName: other}, code: 403}
  - {<<: *request, edit: {spec.serviceAccountName: other}, code: 403}
  - {<<: *request, edit: {spec.podUID: other}, code: 500}
  - {<<: *request, edit: {spec.nodeUID: other}, code: 500}
  - {<<: *request, edit: {spec.serviceAccountUID: other}, code: 500}
  - {<<: *request, edit: {spec.signerName: example.com/b}, code: 403}
  - {<<: *add-rule, body: [{op: add, path: /rules/-, value: {apiGroups: [certificates.k8s.io], resources: ["example.com:b"], resourceNames: [default], verbs: [request-serviceaccounts-podcertificate-signer]}}]}
  - {<<: *request, edit: {spec.signerName: example.com/b}}
  - {<<: *request, post: /apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests, settle: false}
  - {<<: *as-node, delete: /apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests/a, code: 403}
  - &deny
    patch: /apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests/a/status
    type: merge
    as: $NS
    body: {status: {conditions: [{type: Denied, status: "True", reason: A, message: a, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}
    code: 422
  - {<<: *add-rule, body: [{op: add, path: /rules/-, value: {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [example.com/a], verbs: [sign]}}]}
  - {<<: *deny, code: 200, quiet: true, settle: 0.3}
