apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: db
spec:
  policy: anti-affinity
  topologyKey: rack
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 2
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db, stowage.dev/server-group: db}
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "2", memory: 8Gi}
