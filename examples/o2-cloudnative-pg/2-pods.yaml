# Claims and pods as the operator shapes them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pg-1
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: pg-1
  labels:
    cnpg.io/cluster: pg
    cnpg.io/instanceName: pg-1
    cnpg.io/podRole: instance
    stowage.dev/server-group: pg
spec:
  schedulerName: stowage
  volumes:
    - name: pgdata
      persistentVolumeClaim: {claimName: pg-1}
  containers:
    - name: postgres
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "2", memory: 8Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pg-2
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: pg-2
  labels:
    cnpg.io/cluster: pg
    cnpg.io/instanceName: pg-2
    cnpg.io/podRole: instance
    stowage.dev/server-group: pg
spec:
  schedulerName: stowage
  volumes:
    - name: pgdata
      persistentVolumeClaim: {claimName: pg-2}
  containers:
    - name: postgres
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "2", memory: 8Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pg-3
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: pg-3-join
  labels:
    cnpg.io/cluster: pg
    cnpg.io/instanceName: pg-3
    cnpg.io/jobRole: join
spec:
  schedulerName: stowage
  volumes:
    - name: pgdata
      persistentVolumeClaim: {claimName: pg-3}
  containers:
    - name: join
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "2", memory: 8Gi}
