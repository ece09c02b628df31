# Three CloudNativePG instances on local volumes, one to a rack. The third is still being cloned by its Job.
# Result: each is in a rack of its own, though rack a has the most room.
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
# The sandbox provisions this class. Use your own local storage on a real cluster.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
provisioner: sandbox.stowage.dev/local
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: pg
spec:
  policy: anti-affinity
  topologyKey: rack
  memberKey: cnpg.io/instanceName
  podSelector:
    matchLabels: {cnpg.io/cluster: pg}
    matchExpressions: [{key: cnpg.io/instanceName, operator: Exists}]
