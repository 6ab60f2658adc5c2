# Logs, exec, attach, port forwarding and proxies, as far as they go without a kubelet, and bootstrap tokens.
- flags: [--enable-bootstrap-token-auth]
  steps:
  - &pod
    post: /api/v1/namespaces/$NS/pods
    body: {metadata: {name: a}, spec: {containers: [{name: c, image: "app:1"}]}}
    quiet: true
  - &node {post: /api/v1/nodes, body: {metadata: {name: $NS}}, quiet: true}
  - &ip {patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, quiet: true}
  - &token
    post: /api/v1/namespaces/kube-system/secrets
    body:
      metadata: {name: bootstrap-token-aaaaaa}
      type: bootstrap.kubernetes.io/token
      stringData: {token-id: aaaaaa, token-secret: 0123456789abcdef, usage-bootstrap-authentication: "true"}
    quiet: true
  - &who {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, body: {}, only: [status, code], code: 401}

- name: log options are checked before the pod is looked up
  steps:
  - {get: "/api/v1/namespaces/$NS/pods/a/log?tailLines=-1&limitBytes=0&sinceSeconds=0", code: 422}
  - {get: "/api/v1/namespaces/$NS/pods/a/log?sinceSeconds=1&sinceTime=2020-01-01T00:00:00Z", code: 422}
  - {get: "/api/v1/namespaces/$NS/pods/a/log?tailLines=many", code: 400}
  - {get: "/api/v1/namespaces/$NS/pods/a/log?sinceTime=noon", code: 400}
  - {get: "/api/v1/namespaces/$NS/pods/a/log?stream=Stderr", code: 422}
  - {get: "/api/v1/namespaces/$NS/pods/a/log?tailLines=0", code: 404}
  - {post: /api/v1/namespaces/$NS/pods/a/log, body: {}, code: 405}

- name: a pod on no node has an empty log and no processes
  steps:
  - *pod
  - {get: /api/v1/namespaces/$NS/pods/a/log}
  - {get: "/api/v1/namespaces/$NS/pods/a/exec?command=ls&stdout=1", code: 400, says: [does not have a host assigned]}
  - {post: "/api/v1/namespaces/$NS/pods/a/attach?stdout=1", code: 400}
  - {post: "/api/v1/namespaces/$NS/pods/a/portforward?ports=80", code: 400}
  - {post: "/api/v1/namespaces/$NS/pods/b/portforward?ports=80,70000", code: 400}
  - {post: /api/v1/namespaces/$NS/pods/b/exec, code: 404}
  - {put: /api/v1/namespaces/$NS/pods/a/exec, body: {}, code: 405}

- name: one of several containers must be named
  steps:
  - {<<: *pod, edit: {spec.containers: [{name: c, image: a}, {name: d, image: a}], spec.initContainers: [{name: i, image: a}]}}
  - {get: /api/v1/namespaces/$NS/pods/a/log, code: 400, says: [a container name must be specified]}
  - {get: "/api/v1/namespaces/$NS/pods/a/log?container=x", code: 400, says: [container x is not valid for pod a]}
  - {get: "/api/v1/namespaces/$NS/pods/a/log?container=i"}
  - {post: "/api/v1/namespaces/$NS/pods/a/exec?container=x", code: 400, says: [is not valid]}

- name: the node must exist and have an address, and exec needs an upgrade
  steps:
  - {<<: *pod, edit: {spec.nodeName: $NS}}
  - {get: /api/v1/namespaces/$NS/pods/a/log, code: 404, only: [reason]}
  - *node
  - {get: /api/v1/namespaces/$NS/pods/a/log, code: 500}
  - {patch: /api/v1/nodes/$NS/status, type: merge, body: {status: {addresses: [{type: InternalIP, address: 192.0.2.1}]}}, quiet: true}
  - {post: "/api/v1/namespaces/$NS/pods/a/exec?command=ls&stdout=1", code: 400, says: [Upgrade request required]}
  - {get: /api/v1/namespaces/$NS/pods/a/log, code: 500}

- name: a proxy refuses local addresses
  steps:
  - *pod
  - {get: /api/v1/namespaces/$NS/pods/a/proxy/, code: 400, says: [address not allowed]}
  - {<<: *ip, body: {status: {podIP: 127.0.0.1, podIPs: [{ip: 127.0.0.1}]}}}
  - {get: "/api/v1/namespaces/$NS/pods/a:18443/proxy/", code: 400, says: [address not allowed]}
  - {<<: *node, edit: {status.addresses: [{type: InternalIP, address: 127.0.0.1}]}}
  - {get: /api/v1/nodes/$NS/proxy/healthz, code: 400, says: [address not allowed]}
  - {get: "/api/v1/nodes/https:$NS:18443/proxy/", code: 400, says: [address not allowed]}

- name: a proxy's name has a scheme and a port
  steps:
  - *pod
  - {<<: *ip, body: {status: {podIP: 192.0.2.9, podIPs: [{ip: 192.0.2.9}]}}}
  - {get: "/api/v1/namespaces/$NS/pods/ftp:a:21/proxy/", code: 400}
  - {get: "/api/v1/namespaces/$NS/pods/b:80/proxy/", code: 404}
  - {get: "/api/v1/namespaces/$NS/pods/a:81/proxy/", code: 503, says: [error trying to reach service]}
  - {get: "/api/v1/namespaces/$NS/pods/a:81/proxy", code: 301, quiet: true}
  - post: "/api/v1/namespaces/$NS/pods/https:a:18443/proxy/allow?timeout=for-the-pod"
    body: {apiVersion: a, kind: b, request: {uid: c}}

- name: a Service's proxy goes only to pods of its namespace
  steps:
  - {get: /api/v1/namespaces/$NS/services/s/proxy/, code: 404}
  - {post: /api/v1/namespaces/$NS/services, body: {metadata: {name: s}, spec: {ports: [{name: web, port: 443}]}}, quiet: true}
  - {get: "/api/v1/namespaces/$NS/services/s:1/proxy/", code: 503, says: [no service port 1 found]}
  - post: /api/v1/namespaces/$NS/endpoints
    body: {metadata: {name: s}, subsets: [{ports: [{name: web, port: 18443}], addresses: [{ip: 192.0.2.9, targetRef: {kind: Pod, namespace: $NS, name: a}}]}]}
    quiet: true
  - &call {post: "/api/v1/namespaces/$NS/services/https:s:web/proxy/allow", body: {apiVersion: a, kind: b, request: {uid: c}}, code: 503}
  - *pod
  - *call
  - {<<: *ip, body: {status: {podIP: 192.0.2.9, podIPs: [{ip: 192.0.2.9}]}}}
  - {<<: *call, code: 200}
  - {<<: *call, post: "/api/v1/namespaces/$NS/services/https:s:443/proxy/allow", code: 200}
  - {<<: *call, post: "/api/v1/namespaces/$NS/services/s/proxy/allow"}

- name: admission sees the options of a connection, but not a request for logs
  steps:
  - &hooks
    post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations
    quiet: true
    body:
      metadata: {name: $NS}
      webhooks:
      - name: a.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
        rules: [{apiGroups: [""], apiVersions: [v1], resources: ["*/*"], operations: [CONNECT]}]
        clientConfig: {url: $HOOK/deny, caBundle: $CA}
  - {get: /api/v1/namespaces/$NS/pods/a/attach, code: 403, settle: 0.6}
  - {hook_saw: true, quiet: true}
  - {get: "/api/v1/namespaces/$NS/pods/a/exec?command=ls&command=-l&stdin=true&tty=0&container=c", code: 403}
  - {post: "/api/v1/namespaces/$NS/pods/a/attach?stdout=", code: 403}
  - {post: "/api/v1/namespaces/$NS/pods/a/portforward?ports=80,81&ports=82", code: 403}
  - {get: "/api/v1/namespaces/$NS/services/s:80/proxy/x/y/?path=z", code: 403}
  - {get: /api/v1/namespaces/$NS/pods/a/log, code: 404}
  - {hook_saw: true, ignore: ["*.userInfo"]}

- name: a webhook may change the options of a connection
  steps:
  - *hooks
  - {<<: *hooks, post: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations, edit: {webhooks.0.clientConfig.url: $HOOK/command/id}}
  - {get: "/api/v1/namespaces/$NS/pods/a/exec?command=ls", code: 403, settle: 0.6}
  - {hook_saw: true, quiet: true}
  - {get: "/api/v1/namespaces/$NS/pods/a/exec?command=ls", code: 403}
  - {hook_saw: true, only: ["*.object"]}

- name: a bootstrap token stands for a user in the bootstrappers' groups
  steps:
  - {<<: *token, edit: {stringData.auth-extra-groups: "system:bootstrappers:b,system:bootstrappers:a", stringData.expiration: "2999-01-01T00:00:00Z"}}
  - {<<: *who, token: aaaaaa.0123456789abcdef, code: 201, settle: 0.6}
  - {<<: *who, token: aaaaaa.0123456789abcdee}
  - {<<: *token, edit: {metadata.name: bootstrap-token-bbbbbb, stringData.token-id: bbbbbb, stringData.expiration: "2020-01-01T00:00:00Z"}}
  - {<<: *token, edit: {metadata.name: bootstrap-token-cccccc, stringData.token-id: cccccc, stringData.expiration: soon}}
  - {<<: *token, edit: {metadata.name: bootstrap-token-dddddd, stringData.token-id: dddddd, stringData.auth-extra-groups: "system:masters"}}
  - {<<: *token, edit: {metadata.name: bootstrap-token-eeeeee, stringData.token-id: eeeeee, stringData.usage-bootstrap-authentication: null}}
  - {<<: *token, edit: {metadata.name: bootstrap-token-ffffff, stringData.token-id: ffffff, type: Opaque}}
  - {<<: *token, edit: {metadata.name: bootstrap-token-gggggg}}
  - {delete: /api/v1/namespaces/kube-system/secrets/bootstrap-token-aaaaaa, quiet: true}
  - {<<: *who, token: aaaaaa.0123456789abcdef, settle: 12}
  - {<<: *who, token: bbbbbb.0123456789abcdef}
  - {<<: *who, token: cccccc.0123456789abcdef}
  - {<<: *who, token: dddddd.0123456789abcdef}
  - {<<: *who, token: eeeeee.0123456789abcdef}
  - {<<: *who, token: ffffff.0123456789abcdef}
  - {<<: *who, token: gggggg.0123456789abcdef}
