# Anti-affinity with as many replicas as hosts; then `kubectl rollout restart deployment`.
# Result: both updates complete, one by `matchLabelKeys` and one by `maxSurge: 0`.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute03
  labels: {kubernetes.io/hostname: compute03}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
# Each revision counts on its own, so a new pod may start beside an old one.
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: web
spec:
  policy: anti-affinity
  matchLabelKeys: [pod-template-hash]
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: api
spec:
  policy: anti-affinity
