# Only 1.34 can still serve the beta type of aggregated discovery.
- until: "1.34"
  flags: [--feature-gates=AggregatedDiscoveryRemoveBetaType=false]

- name: aggregated discovery comes in the version that is asked for first
  steps:
  - &beta {get: /apis, accept: "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList", only: [apiVersion, kind, items.*.metadata.name, items.1.versions.0.resources.0]}
  - {<<: *beta, get: /api}
  - {<<: *beta, accept: "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"}
