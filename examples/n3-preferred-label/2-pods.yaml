apiVersion: v1
kind: Pod
metadata:
  name: prefers-cpu
spec:
  schedulerName: stowage
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              - {key: node-attribute, operator: In, values: [cpu]}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: prefers-gpu
spec:
  schedulerName: stowage
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              - {key: node-attribute, operator: In, values: [gpu]}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
