apiVersion: v1
kind: Pod
metadata:
  name: ledger
  namespace: bank
  annotations:
    stowage.dev/aggregate: bank
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: by-annotation
  namespace: shop
  annotations:
    stowage.dev/aggregate: bank
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: by-selector
  namespace: shop
spec:
  schedulerName: stowage
  nodeSelector: {kubernetes.io/hostname: vault01}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
