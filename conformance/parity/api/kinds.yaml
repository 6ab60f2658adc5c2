# Rules of the smaller kinds that involve several fields or several objects. tools/break-fields covers single fields.
- anchors:
  - &request LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBR2xTZ2NFYlVETHdlYXg2ZVNxdQpqMjVtTGI1ZHQ5QlUxa0xiR1piWW04NXZvQUF3QlFZREsyVndBMEVBTnB4RGpOdjl1MkN2Q2RGVm14R3ZUWTdDCmlLa2JCd2NiWFZESE5wdms3L0FhS0lMMVZBTjQ1RU84VXpvRnB4d0kvZk15U3dnK212dFArdU5kNnB6TkJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
  - &certificate LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJiVENDQVJPZ0F3SUJBZ0lVS3VEYUhwRFI0bzNweGNjOFI2dGF2WUZZRDg0d0NnWUlLb1pJemowRUF3SXcKRERFS01BZ0dBMVVFQXd3QllUQWVGdzB5TmpFeU1qVXdOelEzTXpKYUZ3MHpOakV5TWpJd056UTNNekphTUF3eApDakFJQmdOVkJBTU1BV0V3V1RBVEJnY3Foa2pPUFFJQkJnZ3Foa2pPUFFNQkJ3TkNBQVRtNHBtMVRNQ1JWQTN6CmIxM011OTJPeHZEeFlJM0lGS3BnaEVZYm5lODhTL1ZiWTVsRStTSUM1c3BWMEJYalhveVpPUFlkR2lBSE5TSVcKdHN6MXpITmFvMU13VVRBZEJnTlZIUTRFRmdRVWF2VVQyTS8vOGpTekgrR0VFS0hpcGNQRjU0RXdId1lEVlIwagpCQmd3Rm9BVWF2VVQyTS8vOGpTekgrR0VFS0hpcGNQRjU0RXdEd1lEVlIwVEFRSC9CQVV3QXdFQi96QUtCZ2dxCmhrak9QUVFEQWdOSUFEQkZBaUVBaVJRelRlRzAxYUZBbVVuV3poRE1jcWJqcmtESWpTOWxnQ1ZtNDhTbXQ3WUMKSUhNUlF2dVFxcTNySk51dmJuWjdHZUh0VkE5cHpUOE5rWis5K25ZMlh0NzYKLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
  - &claim {post: /api/v1/namespaces/$NS/persistentvolumeclaims, only: [spec], body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}}
  - &setclaim {patch: /api/v1/namespaces/$NS/persistentvolumeclaims/a, type: merge, only: [reason, details, spec]}
  - &bind {patch: /api/v1/namespaces/$NS/persistentvolumeclaims/a/status, type: merge, body: {status: {phase: Bound, capacity: {storage: 1Gi}}}, quiet: true}
  - &class {post: /apis/storage.k8s.io/v1/storageclasses, quiet: true, body: {metadata: {name: $NS}, provisioner: example.com/a}}
  - &volume {post: /api/v1/persistentvolumes, only: [reason, details, spec], body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}}
  - &ingress {post: "/apis/networking.k8s.io/v1/namespaces/$NS/ingresses", only: [spec.ingressClassName], body: {metadata: {name: a}, spec: {rules: [{host: a.example.com}]}}}
  - &csr {post: /apis/certificates.k8s.io/v1/certificatesigningrequests, quiet: true, body: {metadata: {name: $NS}, spec: {signerName: example.com/a, usages: [client auth], request: *request}}}
  - &sign {patch: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS/status, type: merge, only: [details, status]}
  - &approve {<<: *sign, patch: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS/approval}
  - &approved {type: Approved, status: "True", reason: Trusted}
  - &table "application/json;as=Table;g=meta.k8s.io;v=v1"
  - &webhook {post: "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All", only: [details], body: {metadata: {name: a}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1"}, rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}}
  - &review {post: /apis/authorization.k8s.io/v1/subjectaccessreviews, only: [details.causes], code: 422, body: {spec: {user: a, resourceAttributes: {verb: list, resource: pods}}}}

- name: a claim without a class gets the newest default one
  steps:
  - {<<: *class, edit: {metadata: {name: $NS-b, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}}
  - sleep: 1.1
  - {<<: *class, edit: {metadata: {name: $NS-c, annotations: {storageclass.beta.kubernetes.io/is-default-class: "true"}}}}
  - sleep: 0.5
  - *claim
  - {<<: *claim, edit: {metadata.name: b, spec.storageClassName: ""}}
  - {<<: *claim, edit: {metadata: {name: c, annotations: {volume.beta.kubernetes.io/storage-class: old}}}}
  - {delete: /apis/storage.k8s.io/v1/storageclasses/$NS-b, quiet: true}
  - {delete: /apis/storage.k8s.io/v1/storageclasses/$NS-c, quiet: true}
  - sleep: 0.5
- name: a bound claim grows if its class allows it, and can step back to above its capacity
  steps:
  - *class
  - {<<: *claim, edit: {spec.storageClassName: $NS}}
  - {<<: *setclaim, body: &bigger {spec: {resources: {requests: {storage: 3Gi}}}}, code: 422}
  - *bind
  - {<<: *setclaim, body: *bigger, code: 403}
  - {patch: /apis/storage.k8s.io/v1/storageclasses/$NS, type: merge, body: {allowVolumeExpansion: true}, quiet: true}
  - sleep: 0.5
  - {<<: *setclaim, body: *bigger}
  - {<<: *setclaim, body: {spec: {resources: {requests: {storage: 2Gi}}}}}
  - {<<: *setclaim, body: {spec: {resources: {requests: {storage: 1Gi}}}}, code: 422}
- name: a claim's class moves from the annotation into the field
  steps:
  - {<<: *claim, edit: {metadata.annotations: {volume.beta.kubernetes.io/storage-class: old}}}
  - {<<: *setclaim, body: {metadata: {annotations: null}}, code: 422}
  - {<<: *setclaim, body: {spec: {storageClassName: new}}, code: 422}
  - {<<: *setclaim, body: {metadata: {annotations: null}, spec: {storageClassName: old}}}
- name: a claim's data sources
  steps:
  - {<<: *claim, edit: {spec.dataSource: {apiGroup: example.com, kind: Backup, name: a}}}
  - {<<: *claim, edit: {metadata.name: b, spec.dataSourceRef: {kind: PersistentVolumeClaim, name: a, namespace: other}}}
  - {<<: *claim, only: [details], code: 422, edit: {metadata.name: c, spec.dataSource: {kind: PersistentVolumeClaim, name: a}, spec.dataSourceRef: {kind: PersistentVolumeClaim, name: b}}}
  - {<<: *claim, edit: {metadata.name: d, spec.resources.requests.storage: 1.1Gi}}
- name: a volume's affinity may only trade a deprecated label for its successor
  steps:
  - {<<: *volume, edit: {spec.nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [a]}]}]}}}}
  - &rekey {patch: /api/v1/persistentvolumes/$NS, type: json, only: [details, spec], code: 422, body: [{op: replace, path: /spec/nodeAffinity/required/nodeSelectorTerms/0/matchExpressions/0/key, value: zone}]}
  - {<<: *rekey, edit: {0.value: topology.kubernetes.io/zone}, code: 200}
- name: a volume's old annotations
  steps:
  - {<<: *volume, edit: {metadata.annotations: &mount {volume.beta.kubernetes.io/mount-options: ro}}, code: 422}
  - {<<: *volume, edit: {metadata.annotations: *mount, spec.hostPath: null, spec.nfs: {server: a, path: /a}}}
  - {<<: *volume, edit: {metadata: {name: $NS-b, annotations: {volume.beta.kubernetes.io/storage-class: old}}}}
- name: an ingress without a class gets the default one
  steps:
  - {post: /apis/networking.k8s.io/v1/ingressclasses, quiet: true, body: {metadata: {name: $NS, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: {controller: example.com/a}}}
  - sleep: 0.5
  - *ingress
  - {<<: *ingress, edit: {metadata: {name: b, annotations: {kubernetes.io/ingress.class: old}}}}
  - {delete: /apis/networking.k8s.io/v1/ingressclasses/$NS, quiet: true}
  - sleep: 0.5
- name: an ingress's row shows three hosts
  steps:
  - {<<: *ingress, edit: {spec.rules: [{host: a.io}, {}, {host: b.io}, {host: c.io}, {host: d.io}]}}
  - {get: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a, accept: *table, only: [rows.*.cells]}
- name: a signing request is decided through approval and answered through status
  steps:
  - *csr
  - {<<: *sign, body: {status: {conditions: [*approved]}}, code: 422}
  - {<<: *approve, body: {status: {conditions: [*approved, {type: Denied, status: "True"}]}}, code: 422}
  - {<<: *approve, body: {status: {conditions: [*approved], certificate: *certificate}}}
  - {<<: *approve, body: {status: {conditions: []}}, code: 422}
  - {<<: *sign, body: {status: {conditions: [{<<: *approved, reason: Edited}]}}}
  - {<<: *sign, body: {status: {certificate: *request}}, code: 422}
  - {<<: *sign, body: {status: {certificate: *certificate}}}
  - {<<: *sign, body: {status: {certificate: null}}, code: 422}
  - {get: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS, accept: *table, only: [rows.*.cells]}
- name: admin access to devices needs a labelled namespace
  steps:
  - &admin {post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims, only: [details], code: 422, body: {metadata: {name: a}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a, adminAccess: true}}]}}}}
  - {patch: /api/v1/namespaces/$NS, type: merge, body: {metadata: {labels: {resource.kubernetes.io/admin-access: "true"}}}, quiet: true}
  - {<<: *admin, code: 201}
- name: the exempt and catch-all objects are fixed
  steps:
  - &fixed {patch: "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/exempt?dryRun=All", type: merge, body: {spec: {matchingPrecedence: 5}}, only: [details], code: 422}
  - {<<: *fixed, patch: "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/probes?dryRun=All", code: 200}
  - {<<: *fixed, patch: "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/catch-all?dryRun=All", body: {spec: {limited: {lendablePercent: 5}}}}
  - {<<: *fixed, patch: "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/exempt?dryRun=All", body: {spec: {exempt: {lendablePercent: 5}}}, code: 200}
  - {get: /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas, only: [items.*.metadata.name, items.*.spec]}
  - {get: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations, only: [items.*.metadata.name, items.*.spec]}
- name: a webhook's resources may not overlap
  steps:
  - {<<: *webhook, edit: {webhooks.0.rules.0.resources: ["*", pods]}, code: 422}
  - {<<: *webhook, edit: {webhooks.0.rules.0.resources: [pods, "*"]}}
  - {<<: *webhook, edit: {webhooks.0.rules.0.resources: ["*/*", pods/log]}, code: 422}
  - {<<: *webhook, edit: {webhooks.0.rules.0.resources: ["pods/*", pods/log]}, code: 422}
  - {<<: *webhook, edit: {webhooks.0.rules.0.resources: ["*/status", pods/status]}, code: 422}
  - {<<: *webhook, edit: {webhooks.0.clientConfig.url: "https://a@127.0.0.1"}, code: 422}
  - {<<: *webhook, edit: {webhooks.0.clientConfig.url: "https://127.0.0.1?a=b"}, code: 422}
  - {<<: *webhook, edit: {webhooks.0.clientConfig.url: "http://127.0.0.1"}, code: 422}
- name: an event's source falls back to its reporting component
  steps:
  - {post: /api/v1/namespaces/$NS/events, quiet: true, body: {metadata: {name: a}, involvedObject: {namespace: $NS}, reportingComponent: one}}
  - {post: /api/v1/namespaces/$NS/events, quiet: true, body: {metadata: {name: b}, involvedObject: {namespace: $NS}, reportingComponent: one, source: {component: two}}}
  - {get: "/api/v1/namespaces/$NS/events?fieldSelector=source%3Done", only: [items.*.metadata.name]}
  - {get: "/apis/events.k8s.io/v1/namespaces/$NS/events?fieldSelector=reportingController%3Done", only: [items.*.metadata.name]}
- name: warnings about accepted values
  steps:
  - {post: /api/v1/namespaces/$NS/resourcequotas, only: [kind], body: {metadata: {name: a}, spec: {hard: {cpu: 2, limits.cpu: 1}}}}
  - {post: /api/v1/namespaces/$NS/serviceaccounts, only: [kind], body: {metadata: {name: a, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}}}
  - {post: /api/v1/nodes, only: [kind], body: {metadata: {name: $NS}, spec: {podCIDR: 10.0.0.1/8}}}
  - {post: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies, only: [kind], body: {metadata: {name: a}, spec: {egress: [{to: [{ipBlock: {cidr: 010.0.0.0/8}}]}]}}}
  - {<<: *class, quiet: false, only: [kind], edit: {allowedTopologies: [{matchLabelExpressions: [{key: beta.kubernetes.io/os, values: [linux]}]}]}}
  - {post: /apis/coordination.k8s.io/v1/namespaces/$NS/leases, only: [kind], body: {metadata: {name: a, finalizers: [bare]}}}
- name: a node's old annotations must parse
  steps:
  - &node {post: "/api/v1/nodes?dryRun=All", only: [details], code: 422, body: {metadata: {name: a, annotations: {scheduler.alpha.kubernetes.io/taints: "{"}}}}
  - {<<: *node, edit: {metadata.annotations: {scheduler.alpha.kubernetes.io/taints: '[{"key": "a"}]'}}}
  - {<<: *node, edit: {metadata.annotations: {scheduler.alpha.kubernetes.io/preferAvoidPods: "{"}}}
- name: a quantity keeps a spelling whose digits are canonical
  steps:
  - {post: /api/v1/namespaces/$NS/resourcequotas, only: [spec], body: {metadata: {name: a}, spec: {hard: {a.io/a: "+1", cpu: "1.125", memory: 1E3, pods: "01", requests.cpu: "1.500", limits.cpu: "1.000", requests.memory: 1.5Gi, limits.memory: 0.1Ki, requests.storage: 1e+3}}}}
- name: an access review asks one question
  steps:
  - {<<: *review, edit: {spec.user: null}}
  - {<<: *review, edit: {spec.resourceAttributes: null}}
  - {<<: *review, edit: {spec.nonResourceAttributes: {path: /}}}
  - {<<: *review, edit: {metadata.name: a}}
  - {<<: *review, edit: {spec.resourceAttributes.fieldSelector: {}}}
  - {<<: *review, edit: {spec.resourceAttributes.labelSelector: {rawSelector: a, requirements: [{key: a, operator: In}]}}}
  - {<<: *review, post: /apis/authorization.k8s.io/v1/namespaces/$NS/localsubjectaccessreviews, edit: {spec.nonResourceAttributes: {path: /}}}
