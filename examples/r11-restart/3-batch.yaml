# One runs beside the database. The other would take the database's room in the moment that it is free.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: batch
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: batch}
  template:
    metadata:
      labels: {app: batch}
      annotations: {stowage.dev/flavor: six-cores}
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
