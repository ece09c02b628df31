apiVersion: v1
kind: Pod
metadata:
  name: needs-flavor
  annotations:
    stowage.dev/flavor: m1.small
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: needs-group
  labels: {stowage.dev/server-group: web}
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
