# What later versions add to every request: narrower rights, shards, pages about the server, and other answers.
- anchors:
  - &role {post: /apis/rbac.authorization.k8s.io/v1/clusterroles, quiet: true}
  - &bind
    post: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings
    body: {metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: ServiceAccount, namespace: $NS, name: default}]}
    quiet: true
  - &local-role {post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles, quiet: true}
  - &local-bind
    post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings
    body: {metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: default}]}
    quiet: true
  - &mint {post: /api/v1/namespaces/$NS/serviceaccounts/default/token, body: {spec: {}}, save: {TOKEN: status.token}, quiet: true}
  - &node {post: /api/v1/nodes, body: {metadata: {name: $NS}}, quiet: true}
  - &mint-on-node {<<: *mint, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Node, name: $NS}}}}
  - &whoami {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, body: {}, token: $TOKEN, only: [status, details]}
  - &refused {<<: *whoami, code: 403}
  - &reviews {apiGroups: [authentication.k8s.io], resources: [selfsubjectreviews]}
  - &identities {apiGroups: [authentication.k8s.io], verbs: ["impersonate:user-info"]}
  - &as-user {<<: *reviews, verbs: ["impersonate-on:user-info:create"]}
  - &claim
    post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims
    body: {metadata: {name: c}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: c}}]}}}
    quiet: true
  - &results {results: [{request: r, driver: a.io, pool: p, device: d}, {request: r, driver: b.io, pool: p, device: d}]}
  - &on-node {matchFields: [{key: metadata.name, operator: In, values: [$NS]}]}
  - &allocation {devices: *results, nodeSelector: {nodeSelectorTerms: [*on-node]}}
  - &device-a {driver: a.io, pool: p, device: d}
  - &device-b {driver: b.io, pool: p, device: d}
  - &set-status {patch: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/c/status, type: merge, quiet: true}
  - &try-status {patch: "/apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/c/status?dryRun=All", type: merge, token: $TOKEN, only: [details]}
  - &writes-status {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [update, patch]}
  - &binds {apiGroups: [resource.k8s.io], resources: [resourceclaims/binding], verbs: [patch]}
  - &drives {apiGroups: [resource.k8s.io], resources: [resourceclaims/driver], resourceNames: [a.io]}
  - &may {post: /apis/authorization.k8s.io/v1/subjectaccessreviews, only: [status.allowed]}
  - &kubelet {user: "system:node:$NS", groups: ["system:nodes"]}

- name: a user is impersonated only for the granted actions, and only as the granted identity
  steps:
  - <<: *role
    body: {metadata: {name: $NS}, rules: [*as-user, {<<: *identities, resources: [users, groups, uids, userextras/a.io/b], resourceNames: [jane, g]}, {verbs: ["impersonate-on:user-info:get"], nonResourceURLs: [/version]}]}
  - *bind
  - *mint
  - {<<: *refused, as: joe, settle: true}
  - {<<: *refused, as: jane}
  - {<<: *refused, as: jane, groups: [g], headers: {Impersonate-Uid: g, Impersonate-Extra-a.io%2fb: g}}
  - {<<: *refused, as: jane, groups: [g, h]}
  - {<<: *refused, as: jane, groups: [h], headers: {Impersonate-Uid: "1"}}
  - {<<: *refused, as: jane, groups: [h], headers: {Impersonate-Extra-a.io%2fb: x}}
  - {<<: *refused, as: jane, headers: {Impersonate-Extra-a.io%2fb: x}}
  - {get: /version, as: jane, token: $TOKEN, quiet: true, code: 403}
  - {get: /apis, as: jane, token: $TOKEN, code: 403}
  - {get: /api/v1/namespaces/$NS/secrets/a, as: jane, token: $TOKEN, code: 403}

- name: the right to impersonate any user stops at masters, nodes, accounts and malformed extras
  since: "1.36"
  steps:
  - {<<: *role, body: {metadata: {name: $NS}, rules: [*as-user, {<<: *identities, resources: ["*"]}]}}
  - *bind
  - *mint
  - {<<: *whoami, as: jane, groups: [a, b], settle: true}
  - {<<: *refused, as: jane, groups: ["system:masters"]}
  - {<<: *refused, as: jane, groups: [""]}
  - {<<: *refused, as: "system:node:a"}
  - {<<: *refused, as: "system:node:a", groups: ["system:nodes"]}
  - {<<: *refused, as: "system:serviceaccount:a:b"}
  - {<<: *whoami, as: "system:serviceaccount:a"}
  - {<<: *whoami, as: "system:node:"}
  - {<<: *refused, as: jane, headers: {Impersonate-Extra-scopes: a}}
  - {<<: *refused, as: jane, headers: {Impersonate-Extra-a.io%2f%42: a}}
  - {<<: *refused, as: jane, headers: {Impersonate-Extra-a.io%2fb: ""}}

- name: the name * stands for four or more groups or extra values
  since: "1.36"
  steps:
  - {<<: *role, body: {metadata: {name: $NS}, rules: [*as-user, {<<: *identities, resources: [users]}, {<<: *identities, resources: [groups, userextras/*], resourceNames: ["*"]}]}}
  - *bind
  - *mint
  - {<<: *whoami, as: jane, groups: [a, b, c, d], settle: true}
  - {<<: *refused, as: jane, groups: [a, b, c]}
  - {<<: *refused, as: jane, groups: [a, b, c, "system:masters"]}
  - {<<: *refused, as: jane, headers: {Impersonate-Extra-a.io%2fa: x, Impersonate-Extra-a.io%2fb: x, Impersonate-Extra-a.io%2fc: x}, quiet: true}
  - {<<: *whoami, as: jane, headers: {Impersonate-Extra-a.io%2fa: x, Impersonate-Extra-a.io%2fb: x, Impersonate-Extra-a.io%2fc: x, Impersonate-Extra-a.io%2fd: x}}

- name: an account is impersonated by a right in its namespace, and by its name alone
  since: "1.36"
  steps:
  - {<<: *role, body: {metadata: {name: $NS}, rules: [{<<: *reviews, verbs: ["impersonate-on:serviceaccount:create"]}]}}
  - *bind
  - {<<: *local-role, body: {metadata: {name: r}, rules: [{apiGroups: [authentication.k8s.io], resources: [serviceaccounts], resourceNames: [a], verbs: ["impersonate:serviceaccount"]}]}}
  - *local-bind
  - *mint
  - {<<: *whoami, as: "system:serviceaccount:$NS:a", settle: true}
  - {<<: *refused, as: "system:serviceaccount:$NS:b"}
  - {<<: *refused, as: "system:serviceaccount:default:a"}
  - {<<: *refused, as: "system:serviceaccount:$NS:a", groups: [g]}

- name: a named node is impersonated with the group of nodes
  since: "1.36"
  steps:
  - <<: *role
    body: {metadata: {name: $NS}, rules: [{<<: *reviews, verbs: ["impersonate-on:arbitrary-node:create"]}, {apiGroups: [authentication.k8s.io], resources: [nodes], resourceNames: [a], verbs: ["impersonate:arbitrary-node"]}]}
  - *bind
  - *mint
  - {<<: *whoami, as: "system:node:a", settle: true}
  - {<<: *refused, as: "system:node:b"}
  - {<<: *refused, as: "system:node:a", headers: {Impersonate-Uid: "1"}}

- name: an account impersonates the node that its token is bound to
  since: "1.36"
  steps:
  - <<: *role
    body: {metadata: {name: $NS}, rules: [{<<: *reviews, verbs: ["impersonate-on:associated-node:create"]}, {apiGroups: [authentication.k8s.io], resources: [nodes], verbs: ["impersonate:associated-node"]}]}
  - *bind
  - *node
  - *mint-on-node
  - {<<: *whoami, as: "system:node:$NS", settle: true}
  - {<<: *refused, as: "system:node:other"}
  - {get: /api/v1/nodes/$NS, as: "system:node:$NS", token: $TOKEN, code: 403}
  - *mint
  - {<<: *refused, as: "system:node:$NS"}

- name: the verb impersonate still allows everything, and adds no group to a node
  steps:
  - {<<: *role, body: {metadata: {name: $NS}, rules: [{apiGroups: [""], resources: [users, groups], verbs: [impersonate]}]}}
  - *bind
  - *mint
  - {<<: *whoami, as: "system:node:a", settle: true}
  - {<<: *whoami, as: jane, groups: ["system:masters"]}
  - {<<: *refused, as: jane, headers: {Impersonate-Uid: "1"}, quiet: true}

- name: a GET of exec, attach or a port needs the verb create too
  steps:
  - {<<: *role, body: {metadata: {name: $NS}, rules: [{apiGroups: [""], resources: [pods/exec, pods/attach, pods/portforward, pods/log], verbs: [get]}, {apiGroups: [""], resources: [pods/exec], resourceNames: [b], verbs: [create]}]}}
  - *bind
  - *mint
  - {get: /api/v1/namespaces/$NS/pods/a/log, token: $TOKEN, code: 404, settle: true}
  - {get: /api/v1/namespaces/$NS/pods/a/exec, token: $TOKEN, code: 404}
  - {get: /api/v1/namespaces/$NS/pods/a/attach, token: $TOKEN, code: 404}
  - {get: /api/v1/namespaces/$NS/pods/a/portforward, token: $TOKEN, code: 404}
  - {get: /api/v1/namespaces/$NS/pods/b/exec, token: $TOKEN, code: 404}

- name: allocating or reserving a claim needs a right to bindings in the whole cluster
  steps:
  - {<<: *role, body: {metadata: {name: $NS}, rules: [*writes-status]}}
  - *bind
  - {<<: *local-role, body: {metadata: {name: r}, rules: [*binds]}}
  - *local-bind
  - *mint
  - *claim
  - {<<: *try-status, body: {status: {allocation: *allocation}}, settle: true}
  - {<<: *set-status, body: {status: {allocation: *allocation, devices: [*device-a, *device-b]}}}
  - {<<: *try-status, body: {status: {reservedFor: [{resource: pods, name: p, uid: u}]}}}
  - {<<: *try-status, body: {status: {devices: [*device-b, *device-a]}}}
  - {<<: *try-status, body: {status: {devices: []}}}
  - {patch: /apis/rbac.authorization.k8s.io/v1/clusterroles/$NS, type: merge, body: {rules: [*writes-status, *binds]}, quiet: true}
  - {<<: *try-status, body: {status: {allocation: null, devices: null}}, settle: true}
  - {get: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/c, save: {CLAIM: ""}, quiet: true}
  - {put: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/c/status, body: $CLAIM, edit: {status: {}}, token: $TOKEN, only: [details]}

- name: a driver on a node reports only its own devices, in claims for that node
  since: "1.36"
  steps:
  - {<<: *local-role, body: {metadata: {name: r}, rules: [*writes-status, {<<: *drives, verbs: ["associated-node:patch"]}]}}
  - *local-bind
  - *node
  - *mint-on-node
  - *claim
  - {<<: *set-status, body: {status: {allocation: *allocation}}}
  - {<<: *try-status, body: {status: {devices: [*device-a]}}, settle: true}
  - {<<: *try-status, body: {status: {devices: [*device-a, *device-b]}}, code: 422}
  - {<<: *set-status, body: {status: {allocation: null}}}
  - {<<: *set-status, body: {status: {allocation: {devices: *results, nodeSelector: {nodeSelectorTerms: [*on-node, *on-node]}}}}}
  - {<<: *try-status, body: {status: {devices: [*device-a]}}, code: 422}
  - {<<: *set-status, body: {status: {allocation: null}}}
  - {<<: *set-status, body: {status: {allocation: *allocation}}}
  - *mint
  - {<<: *try-status, body: {status: {devices: [*device-a]}}, code: 422}
  - {patch: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles/r, type: merge, body: {rules: [*writes-status, {<<: *drives, verbs: ["arbitrary-node:patch"]}]}, quiet: true}
  - {<<: *try-status, body: {status: {devices: [*device-a]}}, settle: true}

- name: what a node may do with events, trust bundles and certificate requests
  steps:
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: create, group: events.k8s.io, resource: events, namespace: $NS}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: watch, group: certificates.k8s.io, resource: clustertrustbundles}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: create, group: certificates.k8s.io, resource: clustertrustbundles}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: create, group: certificates.k8s.io, resource: podcertificaterequests, namespace: $NS}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: list, group: certificates.k8s.io, resource: podcertificaterequests}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: list, group: certificates.k8s.io, resource: podcertificaterequests, fieldSelector: {rawSelector: spec.nodeName=$NS}}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: get, group: certificates.k8s.io, resource: podcertificaterequests, namespace: $NS, name: a}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: update, group: certificates.k8s.io, resource: podcertificaterequests, subresource: status, namespace: $NS, name: a}}}}
  - {<<: *may, body: {spec: {<<: *kubelet, resourceAttributes: {verb: patch, group: storage.k8s.io, resource: csinodes, subresource: status, name: $NS}}}}

- name: only a holder of its verb may delete what cannot be read, and nothing else that way
  steps:
  - {<<: *role, body: {metadata: {name: $NS}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [delete]}]}}
  - *bind
  - *mint
  - {post: /api/v1/namespaces/$NS/configmaps, body: {metadata: {name: a, finalizers: [a.io/hold]}}, quiet: true}
  - &unsafe {delete: /api/v1/namespaces/$NS/configmaps/a, body: {ignoreStoreReadErrorWithClusterBreakingPotential: true}, only: [details]}
  - {<<: *unsafe, token: $TOKEN, settle: true}
  - {delete: "/api/v1/namespaces/$NS/configmaps/a?ignoreStoreReadErrorWithClusterBreakingPotential=true", only: [details]}
  - {<<: *unsafe, edit: {gracePeriodSeconds: 0, propagationPolicy: Background, preconditions: {}}}
  - {<<: *unsafe, edit: {orphanDependents: true}}
  - {<<: *unsafe, delete: /api/v1/namespaces/$NS/configmaps/missing, code: 404}
  - {<<: *unsafe, delete: /api/v1/namespaces/$NS/configmaps}
  - {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: "app:1"}]}}, quiet: true}
  - {post: /api/v1/namespaces/$NS/pods/a/eviction, body: {metadata: {name: a}, deleteOptions: {ignoreStoreReadErrorWithClusterBreakingPotential: true}}, only: [details], code: 422}

- name: shards split a list, a watch and a delete by the hash of a field
  steps:
  - {post: /api/v1/namespaces/$NS/configmaps, repeat: 3, body: {metadata: {name: c$I}}}
  - &low
    get: /api/v1/namespaces/$NS/configmaps?shardSelector=shardRange(object.metadata.namespace,'0x0000000000000000','0x8000000000000000')
    only: &listed [items.*.metadata.name, metadata.shardInfo, metadata.remainingItemCount, rows.#]
  - {get: "/api/v1/namespaces/$NS/configmaps?shardSelector=shardRange(object.metadata.namespace,'0x8000000000000000','0x10000000000000000')", only: *listed}
  - {<<: *low, accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
  - {<<: *low, accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - get: /api/v1/namespaces/$NS/configmaps?limit=2&shardSelector=(shardRange(object.metadata.uid,%220x8000000000000000%22,%220x10000000000000000%22)||shardRange(object.metadata.uid,'0x0000000000000000','0x8000000000000000'))
    only: *listed
  - {watch: "/api/v1/namespaces/$NS/configmaps?shardSelector=shardRange(object.metadata.namespace,'0x0000000000000000','0x8000000000000000')", only: ["*.object.metadata.name"], sort: true}
  - {watch: "/api/v1/namespaces/$NS/configmaps?shardSelector=shardRange(object.metadata.namespace,'0x8000000000000000','0x10000000000000000')", only: ["*.object.metadata.name"], sort: true}
  - {delete: "/api/v1/namespaces/$NS/configmaps?shardSelector=shardRange(object.metadata.uid,'0x0000000000000000','0x0000000000000001')", only: *listed}
  - {get: /api/v1/namespaces/$NS/configmaps, only: *listed}
  - {get: "/api/v1/namespaces/$NS/configmaps?shardSelector=junk", quiet: true}
  - {get: "/api/v1/namespaces/$NS/configmaps?shardSelector=shardRange(object.metadata.uid,'0x0','0x8000000000000000')", quiet: true}
  - {get: "/api/v1/componentstatuses?shardSelector=junk", quiet: true}

- name: the pages of flags and status come as text, or as a named kind
  steps:
  - &statusz {get: /statusz, accept: "application/json;g=config.k8s.io;v=v1beta1;as=Statusz", only: [apiVersion, kind, metadata, emulationVersion, paths], code: 404}
  - {<<: *statusz, accept: "application/yaml;g=config.k8s.io;v=v1alpha1;as=Statusz"}
  - {get: /flagz, accept: "application/json;g=config.k8s.io;v=v1beta1;as=Flagz", only: [apiVersion, kind, metadata, flags.anonymous-auth, flags.authorization-mode, flags.audit-log-path], code: 404}
  - {get: /flagz, accept: "application/json, */*", code: 404}
  - {get: /statusz, accept: text/plain, code: 404}
  - {get: /flagz, accept: application/json, code: 404}
  - {get: /flagz, accept: "application/json;g=config.k8s.io;v=v1beta1;as=Statusz", code: 404}
  - {get: /flagz, token: "", code: 403}
  - {get: /flagz, token: test-user-token, code: 403}

- name: how each sort of missing page is answered
  steps:
  - {get: /readyz/nothing, code: 404}
  - {get: /openapi/v4, code: 404}
  - {get: /openapi/v3/apis/nothing/v1, quiet: true, code: 404}
  - {get: /.well-known/nothing, code: 404}
  - {get: /apis/nothing.example.com, code: 404}
  - {get: /nothing, accept: application/yaml, code: 404}
  - {get: /nothing, accept: text/html, code: 404}

- name: which resource version a delete, a binding and an eviction answer with
  steps:
  - {post: /api/v1/namespaces/$NS/configmaps, body: {metadata: {name: a}}, only: [metadata]}
  - {delete: "/api/v1/namespaces/$NS/configmaps/a?dryRun=All"}
  - {delete: /api/v1/namespaces/$NS/configmaps/a}
  - {post: /api/v1/namespaces/$NS/configmaps, body: {metadata: {name: b, finalizers: [a.io/hold]}}, quiet: true}
  - {delete: /api/v1/namespaces/$NS/configmaps/b, only: [metadata]}
  - {patch: "/api/v1/namespaces/$NS/configmaps/b?dryRun=All", type: merge, body: {metadata: {finalizers: null}}, only: [metadata]}
  - {patch: /api/v1/namespaces/$NS/configmaps/b, type: merge, body: {metadata: {finalizers: null}}, only: [metadata]}
  - {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: "app:1"}]}}, quiet: true}
  - {post: "/api/v1/namespaces/$NS/pods/a/binding?dryRun=All", body: {metadata: {name: a}, target: {name: n}}}
  - {post: /api/v1/namespaces/$NS/bindings, body: {metadata: {name: a}, target: {name: n}}}
  - {post: "/api/v1/namespaces/$NS/pods/a/eviction?dryRun=All", body: {metadata: {name: a}}}
  - {post: /api/v1/namespaces/$NS/pods/a/eviction, body: {metadata: {name: a}}}

- name: each mistake in an owner reference, on a create and on an update
  steps:
  - &owned {post: /api/v1/namespaces/$NS/configmaps, body: {metadata: {name: a}}}
  - {<<: *owned, edit: {metadata.name: b, metadata.ownerReferences: [{}]}, code: 422}
  - {<<: *owned, edit: {metadata.name: b, metadata.ownerReferences: [{apiVersion: v1, kind: K, name: n, uid: u}, {apiVersion: a/, kind: K, name: n, uid: v}, {apiVersion: a/b/c, kind: K, name: n, uid: w}]}, code: 422}
  - {patch: /api/v1/namespaces/$NS/configmaps/a, type: merge, body: {metadata: {ownerReferences: [{apiVersion: v1, kind: K, uid: u}]}}, code: 422}

- name: how the keys of managed fields are spelled
  steps:
  - patch: /api/v1/namespaces/$NS/configmaps/a?fieldManager=one
    type: apply
    body: &owner {apiVersion: v1, kind: ConfigMap, metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: K, name: n, uid: "<a&b>\u2028"}]}}
    only: [metadata.managedFields]
  - {patch: "/api/v1/namespaces/$NS/configmaps/a?fieldManager=two", type: apply, body: *owner, edit: {metadata.ownerReferences.0.name: m}, code: 409}

- name: a Service's proxy finds its pods in Endpoints, or later in EndpointSlices
  steps:
  - {post: /api/v1/namespaces/$NS/services, body: {metadata: {name: s}, spec: {ports: [{name: web, port: 443}]}}, quiet: true}
  - {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: "app:1"}]}}, quiet: true}
  - {patch: /api/v1/namespaces/$NS/pods/a/status, type: merge, body: {status: {podIP: 192.0.2.9, podIPs: [{ip: 192.0.2.9}]}}, quiet: true}
  - post: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices
    body:
      metadata: {name: one, labels: {kubernetes.io/service-name: s}}
      addressType: IPv4
      ports: [{name: web, port: 18443}]
      endpoints: [{addresses: [192.0.2.9], targetRef: {kind: Pod, namespace: $NS, name: a}}]
    quiet: true
  - &proxied {post: "/api/v1/namespaces/$NS/services/https:s:web/proxy/allow", body: {apiVersion: a, kind: b, request: {uid: c}}, settle: 0.5, code: 404}
  - {<<: *proxied, post: "/api/v1/namespaces/$NS/services/https:s:443/proxy/allow"}
  - {<<: *proxied, post: "/api/v1/namespaces/$NS/services/https:missing:443/proxy/allow"}
  - &reslice {patch: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/one, type: merge, quiet: true, body: {endpoints: [{addresses: [192.0.2.9], targetRef: {kind: Pod, namespace: $NS, name: a}, conditions: {ready: false}}]}}
  - *proxied
  - {<<: *reslice, body: {endpoints: [{addresses: [192.0.2.10], targetRef: {kind: Pod, namespace: $NS, name: a}}]}}
  - *proxied
  - {<<: *reslice, body: {endpoints: [{addresses: [192.0.2.9]}]}}
  - *proxied
