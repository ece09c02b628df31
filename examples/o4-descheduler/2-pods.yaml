apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger, stowage.dev/server-group: ledger}
      annotations: {descheduler.alpha.kubernetes.io/prefer-no-eviction: "true"}
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "3", memory: 8Gi}
