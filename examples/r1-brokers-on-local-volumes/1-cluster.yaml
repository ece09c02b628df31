# Nine brokers, at most three to a rack, on local volumes that take seconds to provision.
# Result: three in each rack, each beside its volume.
---
apiVersion: v1
kind: Node
metadata:
  name: rack-a-1
  labels: {kubernetes.io/hostname: rack-a-1, rack: a}
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-a-2
  labels: {kubernetes.io/hostname: rack-a-2, rack: a}
status:
  allocatable: {cpu: "8", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-b-1
  labels: {kubernetes.io/hostname: rack-b-1, rack: b}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-b-2
  labels: {kubernetes.io/hostname: rack-b-2, rack: b}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-c-1
  labels: {kubernetes.io/hostname: rack-c-1, rack: c}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-c-2
  labels: {kubernetes.io/hostname: rack-c-2, rack: c}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
# The sandbox provisions this class. Use your own local storage on a real cluster.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: slow-local
provisioner: sandbox.stowage.dev/local
parameters: {seconds: "2"}
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: brokers
spec:
  policy: anti-affinity
  topologyKey: rack
  maxPerDomain: 3
