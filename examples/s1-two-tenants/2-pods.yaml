# With the chart installed, the label on the namespaces supplies schedulerName.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: bank}
spec:
  replicas: 3
  # A full quota has no room for a surge.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
      annotations: {stowage.dev/flavor: bank.large}
    spec:
      schedulerName: stowage
      containers:
        - {name: main, image: registry.k8s.io/pause:3.10}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: stowage
      containers:
        - {name: main, image: registry.k8s.io/pause:3.10}
