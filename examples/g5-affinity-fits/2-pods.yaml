apiVersion: v1
kind: Pod
metadata:
  name: web-1
  labels: {stowage.dev/server-group: web}
  annotations:
    stowage.dev/availability-zone: gd01
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  labels: {stowage.dev/server-group: web}
  annotations:
    stowage.dev/availability-zone: gd01
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-3
  labels: {stowage.dev/server-group: web}
  annotations:
    stowage.dev/availability-zone: gd01
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "1", memory: 1Gi}
