# Whole answers of the review APIs, tokens bound to other things than pods, and the corners of escalation.
- flags: [--service-account-max-token-expiration=2h]
  anchors:
  - &roles /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles
  - &read {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  - &role {post: *roles, body: {metadata: {name: r}, rules: [*read]}, quiet: true}
  - &bind {post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings, body: {metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: $NS}]}, quiet: true}
  - &can {post: /apis/authorization.k8s.io/v1/subjectaccessreviews, body: {spec: {user: $NS, resourceAttributes: {namespace: $NS, verb: get, resource: configmaps}}}}
  - &mint {post: /api/v1/namespaces/$NS/serviceaccounts/default/token, body: {spec: {}}, save: {TOKEN: status.token}, ignore: [status.token]}
  - &review {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: $TOKEN}}, only: [status.authenticated, status.user, status.audiences]}

- name: an access review names the binding that allows
  steps:
  - *role
  - {<<: *bind, edit: {subjects: [{kind: User, name: $NS}, {kind: ServiceAccount, name: robot}]}}
  - {<<: *can, settle: true}
  - {<<: *can, edit: {spec.user: "system:serviceaccount:$NS:robot"}, only: [status]}
  - {<<: *can, edit: {spec.resourceAttributes.labelSelector.rawSelector: "a in ("}, only: [status]}
  - {<<: *can, edit: {spec.resourceAttributes.fieldSelector.rawSelector: a}, only: [status]}
- name: an access review names a bound role that is missing
  steps:
  - *bind
  - {<<: *can, settle: true, only: [status]}
- name: an access review passes its field selector to the node authorizer
  steps:
  - &pods {<<: *can, only: [status.allowed], body: {spec: {user: "system:node:n", groups: ["system:nodes"], resourceAttributes: {verb: list, resource: pods}}}}
  - {<<: *pods, edit: {spec.resourceAttributes.fieldSelector.requirements: [{key: spec.nodeName, operator: In, values: ["n"]}]}}
  - {<<: *pods, edit: {spec.resourceAttributes.fieldSelector.requirements: [{key: spec.nodeName, operator: In, values: ["n", m]}]}}
  - {<<: *pods, edit: {spec.resourceAttributes.fieldSelector.rawSelector: "spec.nodeName!=n"}}
- name: whole answers of the other reviews
  steps:
  - {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, body: {}, as: jane}
  - {post: /apis/authorization.k8s.io/v1/selfsubjectaccessreviews, body: {spec: {nonResourceAttributes: {verb: get, path: /version/}}}, as: jane, ignore: [status.reason]}
  - {post: /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, body: {spec: {namespace: $NS}}, as: jane, sort: true}
  - {post: /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, body: {spec: {namespace: $NS}}, as: "system:node:n", groups: ["system:nodes"], only: [status.incomplete]}
  - {post: /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, body: {spec: {}}, code: 400}
  - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: wrong}}}
  - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: test-admin-token, audiences: [other]}}, ignore: [status.error]}
- name: a token's lifetime is capped, and its request must name the account
  steps:
  - {<<: *mint, edit: {spec.expirationSeconds: 86400}}
  - {<<: *mint, edit: {metadata.name: other}, code: 422}
  - {<<: *mint, edit: {metadata.uid: other}, code: 409}
- name: a token dies with its secret or its node
  steps:
  - {post: /api/v1/namespaces/$NS/secrets, body: {metadata: {name: a}}, quiet: true}
  - {<<: *mint, edit: {spec.boundObjectRef: {apiVersion: v1, kind: Secret, name: a}}}
  - {delete: /api/v1/namespaces/$NS/secrets/a, quiet: true}
  - {sleep: 1}
  - {<<: *review, only: [status.authenticated]}
  - {post: /api/v1/nodes, body: {metadata: {name: $NS}}, only: [metadata.uid]}
  - &tonode {<<: *mint, edit: {spec.boundObjectRef: {apiVersion: v1, kind: Node, name: $NS}}}
  - *review
  - *tonode
  - {delete: /api/v1/nodes/$NS, quiet: true}
  - {sleep: 1}
  - {<<: *review, only: [status.authenticated]}
- name: a token cannot be bound to a pod of another account
  steps:
  - {post: /api/v1/namespaces/$NS/serviceaccounts, body: {metadata: {name: other}}, quiet: true}
  - {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {serviceAccountName: other, containers: [{name: c, image: i}]}}, quiet: true}
  - {<<: *mint, edit: {spec.boundObjectRef: {apiVersion: v1, kind: Pod, name: a}}, code: 400}
- name: a role beyond one's rights can be released but not relabelled
  steps:
  - {<<: *role, edit: {metadata.name: more, metadata.finalizers: [example.com/hold], rules.0.resources: [secrets]}}
  - {<<: *role, edit: {rules: [*read, {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [patch, create]}]}}
  - *bind
  - {get: /api/v1/namespaces/$NS/configmaps, as: $NS, settle: true, quiet: true}
  - &edit {patch: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles/more, type: merge, as: $NS, body: {metadata: {finalizers: null}}, quiet: true}
  - {<<: *edit, body: {metadata: {labels: {a: b}}}, code: 403}
  - {patch: "/apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles/new?fieldManager=m", type: apply, as: $NS, body: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: new}, rules: [{<<: *read, resources: [secrets]}]}, code: 403}
- name: only a user with every right may aggregate roles
  steps:
  - &cluster {post: /apis/rbac.authorization.k8s.io/v1/clusterroles, body: {metadata: {name: $NS}, rules: [*read, {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [create]}]}, quiet: true}
  - {post: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings, body: {metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: User, name: $NS}]}, quiet: true}
  - {get: "/api/v1/configmaps?limit=1", as: $NS, settle: true, quiet: true}
  - {<<: *cluster, as: $NS, edit: {metadata.name: $NS-b}}
  - {<<: *cluster, as: $NS, edit: {metadata.name: $NS-c, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}, code: 403}
