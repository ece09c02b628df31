apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
spec:
  replicas: 9
  serviceName: broker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels: {app: broker, stowage.dev/server-group: brokers}
    spec:
      schedulerName: stowage
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1", memory: 1Gi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: slow-local
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
