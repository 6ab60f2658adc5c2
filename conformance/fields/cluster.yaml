anchors:
- &time "2020-01-01T00:00:00Z"
- &checked {type: Checked, status: "True", reason: Tried, message: checked, lastTransitionTime: *time}
- &rbac rbac.authorization.k8s.io/v1
- &subjects [{kind: User, name: a}, {kind: ServiceAccount, name: a, namespace: a}]
- &flowcontrol flowcontrol.apiserver.k8s.io/v1
- &admission admissionregistration.k8s.io/v1
- &rule {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets, "gadgets/*"]}
- &webhook {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], rules: [*rule]}
- &conditions [{name: a, expression: "true"}]

role: {apiVersion: *rbac, kind: Role, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
clusterrole:
  apiVersion: *rbac
  kind: ClusterRole
  rules: [{nonResourceURLs: [/a], verbs: [get]}]
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
rolebinding: {apiVersion: *rbac, kind: RoleBinding, roleRef: {kind: Role, name: a}, subjects: *subjects}
clusterrolebinding: {apiVersion: *rbac, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: a}, subjects: *subjects}
csr:
  apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  spec:
    signerName: example.com/a
    usages: [client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBR2xTZ2NFYlVETHdlYXg2ZVNxdQpqMjVtTGI1ZHQ5QlUxa0xiR1piWW04NXZvQUF3QlFZREsyVndBMEVBTnB4RGpOdjl1MkN2Q2RGVm14R3ZUWTdDCmlLa2JCd2NiWFZESE5wdms3L0FhS0lMMVZBTjQ1RU84VXpvRnB4d0kvZk15U3dnK212dFArdU5kNnB6TkJnPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
  status: {conditions: [*checked, {type: Failed, status: "True"}]}
priorityclass: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 10}
runtimeclass:
  apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  handler: runc
  overhead: {podFixed: {cpu: "1"}}
  scheduling: {nodeSelector: {a: b}, tolerations: [{key: a, operator: Equal, value: b}]}
flowschema:
  apiVersion: *flowcontrol
  kind: FlowSchema
  settle: 1
  spec:
    priorityLevelConfiguration: {name: global-default}
    distinguisherMethod: {type: ByUser}
    rules:
    - subjects:
      - {kind: User, user: {name: a}}
      - {kind: Group, group: {name: a}}
      - {kind: ServiceAccount, serviceAccount: {namespace: a, name: a}}
      resourceRules: [{verbs: [get], apiGroups: ["*"], resources: [pods], namespaces: [a]}]
      nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/a/*]}]
  status: {conditions: [*checked]}
prioritylevel:
  apiVersion: *flowcontrol
  kind: PriorityLevelConfiguration
  spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {queues: 16}}}}
  status: {conditions: [*checked]}
webhook-mutating:
  apiVersion: *admission
  kind: MutatingWebhookConfiguration
  webhooks: [{<<: *webhook, clientConfig: {service: {namespace: a, name: a, path: /a}}, matchConditions: *conditions}]
webhook-validating:
  apiVersion: *admission
  kind: ValidatingWebhookConfiguration
  webhooks: [{<<: *webhook, clientConfig: {url: "https://127.0.0.1/a"}, objectSelector: {matchLabels: {a: b}}}]
policy:
  apiVersion: *admission
  kind: ValidatingAdmissionPolicy
  spec:
    paramKind: {apiVersion: v1, kind: ConfigMap}
    matchConstraints: {resourceRules: [{<<: *rule, resourceNames: [a]}]}
    matchConditions: *conditions
    variables: [{name: a, expression: "1"}]
    validations: [{expression: "true", message: a, messageExpression: "'a'", reason: Invalid}]
    auditAnnotations: [{key: a, valueExpression: "'a'"}]
  status: {conditions: [*checked], typeChecking: {expressionWarnings: [{fieldRef: spec.validations, warning: a}]}}
policy-binding:
  apiVersion: *admission
  kind: ValidatingAdmissionPolicyBinding
  spec:
    policyName: a
    paramRef: {name: a, parameterNotFoundAction: Deny}
    matchResources: {excludeResourceRules: [*rule]}
    validationActions: [Deny, Audit]
apiservice:
  apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  settle: 1
  metadata: {name: v1.example.org}
  spec: {group: example.org, version: v1, groupPriorityMinimum: 100, versionPriority: 10, service: {namespace: a, name: a}}
crd:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  settle: 1
  metadata: {name: things.example.net}
  spec:
    group: example.net
    scope: Namespaced
    names: {plural: things, kind: Thing, shortNames: [thg], categories: [stuff]}
    conversion:
      strategy: Webhook
      webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
      selectableFields: [{jsonPath: .spec.size}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-validations: [{rule: has(self.size)}]
              properties: {size: {type: integer}, tags: {type: array, items: {type: string}}}
migration:
  apiVersion: storagemigration.k8s.io/v1
  kind: StorageVersionMigration
  spec: {resource: {group: apps, resource: deployments}}
  status: {resourceVersion: "7", conditions: [{<<: *checked, type: Running}]}
