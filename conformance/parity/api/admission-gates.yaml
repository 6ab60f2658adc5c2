# Admission with its feature gates switched. A case's node is called $NS.
- since: "1.37"
  flags:
  - --enable-admission-plugins=NodeRestriction
  - --feature-gates=ExcludeAdmissionWebhookVirtualResources=false,ManifestBasedAdmissionControlConfig=false,PodTopologyLabelsAdmission=false,ServiceAccountNodeAudienceRestriction=false,AllowInsecureKubeletCertificateSigningRequests=true
  anchors:
  - &node {post: /api/v1/nodes, body: {metadata: {name: $NS, labels: {topology.kubernetes.io/zone: z}}}, quiet: true}
  - &pod {post: /api/v1/namespaces/$NS/pods, body: {metadata: {name: a}, spec: {nodeName: $NS, containers: [{name: c, image: i}]}}, only: [metadata.labels]}
  - &as-node {as: "system:node:$NS", groups: ["system:nodes"], quiet: true}

- name: a webhook is asked about access reviews, and a reserved name only warns
  steps:
  - post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations
    quiet: true
    body:
      metadata: {name: a.static.k8s.io}
      webhooks:
      - name: a.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        clientConfig: {url: $HOOK/deny, caBundle: $CA}
        rules: [{apiGroups: [authentication.k8s.io], apiVersions: [v1], resources: [tokenreviews], operations: [CREATE]}]
  - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: a}}, quiet: true, settle: 0.5, code: 403}

- name: a pod gets no labels from its node or its binding
  steps:
  - *node
  - *pod
  - {<<: *pod, edit: {metadata.name: b, spec.nodeName: null}}
  - {post: /api/v1/namespaces/$NS/pods/b/binding, body: {metadata: {name: b, labels: {own: one}}, target: {kind: Node, name: $NS}}, quiet: true}
  - {get: /api/v1/namespaces/$NS/pods/b, only: [metadata.labels]}

- name: a node may ask for any audience, and for a certificate in any name
  steps:
  - {<<: *pod, save: {POD: metadata.uid}}
  - {<<: *as-node, post: /api/v1/namespaces/$NS/serviceaccounts/default/token, body: {spec: {audiences: [a, b], boundObjectRef: {apiVersion: v1, kind: Pod, name: a, uid: $POD}}}, settle: 0.3}
  - <<: *as-node
    post: /apis/certificates.k8s.io/v1/certificatesigningrequests
    body:
      metadata: {name: $NS}
      spec:
        signerName: kubernetes.io/kubelet-serving
        usages: [server auth]
        request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBR2xTZ2NFYlVETHdlYXg2ZVNxdQpqMjVtTGI1ZHQ5QlUxa0xiR1piWW04NXZvQUF3QlFZREsyVndBMEVBTnB4RGpOdjl1MkN2Q2RGVm14R3ZUWTdDCmlLa2JCd2NiWFZESE5wdms3L0FhS0lMMVZBTjQ1RU84VXpvRnB4d0kvZk15U3dnK212dFArdU5kNnB6TkJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
