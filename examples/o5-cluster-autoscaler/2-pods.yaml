apiVersion: apps/v1
kind: Deployment
metadata:
  name: unseen
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: unseen}
  template:
    metadata:
      labels: {app: unseen, stowage.dev/server-group: unseen}
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: seen
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: seen}
  template:
    metadata:
      labels: {app: seen, stowage.dev/server-group: seen}
    spec:
      schedulerName: stowage
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {stowage.dev/server-group: seen}
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1", memory: 1Gi}
