# Strimzi's three controllers, one to a rack, and four brokers, one to a host.
# Result: every rack has a controller, and every host a broker.
---
apiVersion: v1
kind: Node
metadata:
  name: rack-a-1
  labels: {kubernetes.io/hostname: rack-a-1, rack: a}
status:
  allocatable: {cpu: "16", memory: 256Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-a-2
  labels: {kubernetes.io/hostname: rack-a-2, rack: a}
status:
  allocatable: {cpu: "16", memory: 256Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-b-1
  labels: {kubernetes.io/hostname: rack-b-1, rack: b}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-c-1
  labels: {kubernetes.io/hostname: rack-c-1, rack: c}
status:
  allocatable: {cpu: "16", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: controllers
spec:
  policy: anti-affinity
  topologyKey: rack
  initialSize: 3
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: brokers
spec:
  policy: anti-affinity
  initialSize: 4
