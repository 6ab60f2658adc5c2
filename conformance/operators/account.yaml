# Just the rights that plain.py needs.
apiVersion: v1
kind: ServiceAccount
metadata: {name: plain, namespace: registry}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: plain}
rules:
- {apiGroups: [example.com], resources: [widgets, widgets/status], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: plain}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plain}
subjects: [{kind: ServiceAccount, name: plain, namespace: registry}]
