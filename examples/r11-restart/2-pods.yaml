# It has no priority class: its place is kept against pods of equal priority too.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ledger
spec:
  replicas: 1
  serviceName: ledger
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
      annotations: {stowage.dev/flavor: six-cores}
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: node-local
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
