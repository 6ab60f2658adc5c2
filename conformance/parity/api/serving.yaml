# What the server answers before a request reaches a resource.
- anchors:
  - &protobuf application/vnd.kubernetes.protobuf
  - &aggregated application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList

- name: only the built-in groups answer a wrong path with a Status
  steps:
  - {get: /nothing, code: 404}
  - {get: /apis/nothing.example.com/v1, code: 404}
  - {get: /apis/nothing.example.com/v1/things, code: 404}
  - {get: /apis/apps/v9, code: 404}
  - {get: /apis/apps/v1/nothings, code: 404}
  - {get: /api/v1/namespaces/$NS/configmaps/a/b/c, code: 404}
  - {get: /api/v1//namespaces, code: 404}
  - {get: /api/v1/watch, code: 500, or_4xx: true, quiet: true}

- name: a name that cannot be part of a path is a bad request
  steps:
  - {get: /api/v1/namespaces/$NS/configmaps/a%25b, code: 400}

- name: a trailing slash changes nothing
  steps:
  - {get: /version/, only: [major, minor]}
  - {get: /apis/apps/}
  - {get: /apis/policy/v1/}
  - {get: /api/v1/namespaces/$NS/serviceaccounts/, only: [kind, items.#]}
  - {get: /api/v1/namespaces/$NS/serviceaccounts/default/, only: [kind, metadata.name]}

- name: discovery can only be read
  steps:
  - {post: /api/v1, body: {}, code: 405}
  - {post: /version, body: {}, code: 405}

- name: discovery is negotiated
  steps:
  - {get: /apis/apps, accept: application/yaml}
  - {get: /apis/apps, accept: *protobuf}
  - {get: /apis/apps, accept: text/html, code: 406}
  - {get: /apis, accept: "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json", only: [kind]}

- name: groups come in order of priority
  steps:
  - {get: /apis, only: [groups.*.name]}
  - {get: /apis, accept: *aggregated, only: [items.*.metadata.name]}

- name: aggregated discovery describes every built-in resource
  steps:
  - {get: /apis, accept: *aggregated, sort: true}

- name: a failure is in the encoding that was asked for
  steps:
  - {get: /api/v1/namespaces/$NS/configmaps/none, accept: *protobuf, code: 404}
  - {get: /api/v1/namespaces/$NS/configmaps/none, accept: application/yaml, code: 404}
  - {get: /api/v1/namespaces/$NS/configmaps/none, accept: "application/json;as=Table;g=meta.k8s.io;v=v1", code: 404}
  - {get: /api/v1/pods, accept: *protobuf, token: "", code: 403}
  - {get: /api/v1/pods, accept: *protobuf, token: wrong, code: 401}

- name: the old watch paths still watch
  steps:
  - {get: "/api/v1/watch/namespaces/$NS/serviceaccounts?timeoutSeconds=1", only: [type, object.metadata.name]}
  - {get: "/api/v1/watch/namespaces/$NS/serviceaccounts/default?timeoutSeconds=1", only: [type, object.metadata.name]}
  - {get: "/api/v1/namespaces/$NS/serviceaccounts?watch=True&timeoutSeconds=1", only: [type]}
  - {get: "/api/v1/namespaces/$NS/serviceaccounts?watch=False", only: [kind]}

- name: a refusal names what a selector asked for
  steps:
  - {get: "/api/v1/namespaces/$NS/pods?fieldSelector=metadata.name%3Da", token: "", code: 403}
  - {delete: "/api/v1/namespaces/$NS/pods?fieldSelector=metadata.name%3Da", token: "", code: 403}

- name: a request's timeout must be a duration
  steps:
  - {get: "/api/v1/namespaces/$NS?timeout=1m30s", quiet: true}
  - {get: "/api/v1/namespaces/$NS?timeout=soon", code: 400, quiet: true}

- name: single health checks need authorization
  steps:
  - {get: /readyz/ping}
  - {get: /readyz/nothing, code: 404}
  - {get: /livez/ping, token: "", code: 403}
  - {get: "/readyz?exclude=nothing", token: ""}
