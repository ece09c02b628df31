# An ordered StatefulSet of three with `affinity` and `initialSize: 3`, while other pods arrive.
# Result: all three on compute03, the only host with room for them; the others go elsewhere.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute03
  labels: {kubernetes.io/hostname: compute03}
status:
  allocatable: {cpu: "6", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: db
spec:
  policy: affinity
  initialSize: 3
