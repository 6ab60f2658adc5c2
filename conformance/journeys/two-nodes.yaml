# The workloads of journeys/two-nodes.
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
        command: [sh, -c, 'echo $NODE >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        # It also keeps the two pods on different nodes.
        ports: [{containerPort: 8080, hostPort: 8081}]
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: web.default.svc.cluster.local}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: None
  selector: {app: db}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {kubernetes.io/hostname: node-2}
      securityContext: {runAsUser: 1000}
      containers:
      - name: db
        image: example.com/busybox:1
        command: [sh, -c, 'echo precious | tee /waste/file >/kept/file; exec sleep 1d']
        volumeMounts: [{name: kept, mountPath: /kept}, {name: waste, mountPath: /waste}]
  volumeClaimTemplates:
  - metadata: {name: kept}
    spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
  - metadata: {name: waste}
    spec: *claim
---
# A reset finds this volume mounted.
apiVersion: v1
kind: Pod
metadata: {name: writer}
spec:
  nodeSelector: {kubernetes.io/hostname: node-1}
  containers:
  - name: writer
    image: example.com/busybox:1
    command: [sh, -c, 'echo precious >/data/file; exec sleep 1d']
    volumeMounts: [{name: data, mountPath: /data}]
  volumes:
  - name: data
    ephemeral:
      volumeClaimTemplate:
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
