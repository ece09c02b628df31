apiVersion: v1
kind: Pod
metadata:
  name: one-cell
  annotations:
    stowage.dev/flavor: c6
    stowage.dev/extra-specs: '{"hw:numa_nodes": "1"}'
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: no-spec
  annotations:
    stowage.dev/flavor: c6
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: two-cells
  annotations:
    stowage.dev/flavor: c6
    stowage.dev/extra-specs: '{"hw:numa_nodes": "2"}'
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
