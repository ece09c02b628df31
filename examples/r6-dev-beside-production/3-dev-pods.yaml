apiVersion: apps/v1
kind: Deployment
metadata:
  name: dev
spec:
  replicas: 9
  selector:
    matchLabels: {app: dev}
  template:
    metadata:
      labels: {app: dev}
      annotations:
        stowage.dev/aggregate: dev
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: "2", memory: 1Gi}
