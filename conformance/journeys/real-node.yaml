# The workloads of the journey real-node. $TOOLS stands for the folder that holds kubectl and CoreDNS.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: example.com/busybox:1
        stdin: true
        command:
        - sh
        - -c
        - |
          hostname >/tmp/index.html; touch /tmp/ready; httpd -p 8080 -h /tmp; echo started
          while read -r line; do echo "heard $line"; done
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1}
        volumeMounts: [{name: kubectl, mountPath: /bin/kubectl, readOnly: true}]
      volumes: [{name: kubectl, hostPath: {path: $TOOLS/clients/bin/kubectl}}]
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, targetPort: http}]}}
- {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, selector: {app: web}, ports: [{port: 8080}]}}
- {apiVersion: v1, kind: Service, metadata: {name: by-slice}, spec: {type: NodePort, ports: [{port: 80}]}}
- {apiVersion: v1, kind: Service, metadata: {name: mirrored}, spec: {type: NodePort, ports: [{port: 80}]}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: coredns, namespace: kube-system}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: coredns}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
  subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: coredns, namespace: kube-system}
  data:
    Corefile: |
      . {
        kubernetes cluster.local
      }
- apiVersion: v1
  kind: Service
  metadata: {name: kube-dns, namespace: kube-system}
  spec: {clusterIP: 10.96.0.10, selector: {app: coredns}, ports: [{port: 53, protocol: UDP}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec:
  selector: {matchLabels: {app: coredns}}
  template:
    metadata: {labels: {app: coredns}}
    spec:
      serviceAccountName: coredns
      containers:
      - name: coredns
        image: example.com/busybox:1
        command: [coredns, -conf, /config/Corefile]
        volumeMounts: [{name: coredns, mountPath: /bin/coredns, readOnly: true}, {name: config, mountPath: /config}]
      volumes:
      - {name: coredns, hostPath: {path: $TOOLS/node/bin/coredns}}
      - {name: config, configMap: {name: coredns}}
