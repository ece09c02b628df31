# Kubernetes still fits requests into the host's 4 CPUs, so they are far below the Flavor's size.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: small
spec:
  replicas: 33
  selector:
    matchLabels: {app: small}
  template:
    metadata:
      labels: {app: small}
      annotations:
        stowage.dev/flavor: c2
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 10m, memory: 16Mi}
