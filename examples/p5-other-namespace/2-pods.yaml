# A term that names no namespace looks only in the pod's own.
apiVersion: v1
kind: Pod
metadata:
  name: own-namespace
  namespace: shop
spec:
  schedulerName: stowage
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: nginx}
          topologyKey: zone
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: named-namespace
  namespace: shop
spec:
  schedulerName: stowage
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: nginx}
          topologyKey: zone
          namespaces: [default]
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: Pod
metadata:
  name: any-namespace
  namespace: shop
spec:
  schedulerName: stowage
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {app: nginx}
          topologyKey: zone
          namespaceSelector: {}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
