# To the descheduler, rack-a-2 is an idle node that the second replica fits. Its group allows only rack b.
# Result: one replica in each rack. Evicted, the one on rack-b-1 would come straight back.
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
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: ledger
spec:
  policy: anti-affinity
  topologyKey: rack
