# The server's gates of 1.37, each turned from its default.
- since: "1.37"
  until: "1.37"
  flags:
  - --feature-gates=ConstrainedImpersonation=false,AuthorizePodWebsocketUpgradeCreatePermission=false,DRAResourceClaimGranularStatusAuthorization=false,ComponentFlagz=false,AllowUnsafeMalformedObjectDeletion=false,WatchList=false,WatchListCompression=false,OpenAPIEnums=false,StorageVersionHash=false,TokenRequestServiceAccountUIDValidation=false,KubeletServiceAccountTokenForCredentialProviders=false

- name: without their gates, narrow rights grant nothing and are not needed
  steps:
  - post: /apis/rbac.authorization.k8s.io/v1/clusterroles
    body:
      metadata: {name: $NS}
      rules:
      - {apiGroups: [authentication.k8s.io], resources: ["*"], verbs: ["impersonate:user-info", "impersonate-on:user-info:create"]}
      - {apiGroups: [""], resources: [pods/exec], verbs: [get]}
      - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch]}
    quiet: true
  - post: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings
    body: {metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: User, name: token-user}]}
    quiet: true
  - {get: /api/v1/namespaces/$NS/pods/a/exec, token: test-user-token, code: 404, settle: true}
  - {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, body: {}, token: test-user-token, as: jane, code: 403}
  - {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, body: {}, as: "system:node:a", only: [status]}
  - {post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims, body: {metadata: {name: c}, spec: {}}, quiet: true}
  - {patch: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/c/status, type: merge, body: {status: {allocation: {}}}, token: test-user-token, quiet: true}

- name: a node still reads its pod's account for certificates, and a token request's UID is not checked
  steps:
  - {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {nodeName: $NS, containers: [{name: c, image: "app:1"}]}}, quiet: true}
  - &as-node {get: /api/v1/namespaces/$NS/pods/a, as: "system:node:$NS", groups: ["system:nodes"], quiet: true, settle: true}
  - {<<: *as-node, get: /api/v1/namespaces/$NS/serviceaccounts/default}
  - {post: /api/v1/namespaces/$NS/serviceaccounts/default/token, body: {metadata: {uid: other}, spec: {}}, only: [metadata.uid]}

- name: a watch cannot ask for initial events, and the option to delete unsafely is ignored
  steps:
  - {post: /api/v1/namespaces/$NS/configmaps, body: {metadata: {name: a}}, quiet: true}
  - {watch: "/api/v1/namespaces/$NS/configmaps?sendInitialEvents=true&resourceVersionMatch=NotOlderThan", code: 422}
  - {watch: "/api/v1/namespaces/$NS/configmaps?sendInitialEvents=false", code: 422}
  - {watch: /api/v1/namespaces/$NS/configmaps, only: ["*.type"]}
  - {delete: /api/v1/namespaces/$NS/configmaps/a, body: {ignoreStoreReadErrorWithClusterBreakingPotential: true, gracePeriodSeconds: 0}}
  - {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: "app:1"}]}}, quiet: true}
  - {post: /api/v1/namespaces/$NS/pods/a/eviction, body: {metadata: {name: a}, deleteOptions: {ignoreStoreReadErrorWithClusterBreakingPotential: true}}, code: 422}

- name: the documents lose their enums, hashes and the page of flags
  steps:
  - {get: /apis/node.k8s.io/v1}
  - {get: /openapi/v3/apis/apps/v1, only: ['components.schemas.io\.k8s\.api\.apps\.v1\.DeploymentStrategy.properties.type.enum', 'components.schemas.io\.k8s\.api\.apps\.v1\.DeploymentStrategy.properties.type.type']}
  - {get: /flagz, code: 404}
  - {get: /statusz, accept: "application/json;g=config.k8s.io;v=v1beta1;as=Statusz", only: [paths]}
  - {get: "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:monitoring", only: [rules]}
