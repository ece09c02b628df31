# Required node affinity: a label has one of two values.
# Result: `web` runs only on node1 and node2; `archive` is Pending until a node is labelled `disk=tape`.
---
apiVersion: v1
kind: Node
metadata:
  name: node1
  labels: {kubernetes.io/hostname: node1, disk: ssd}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node2
  labels: {kubernetes.io/hostname: node2, disk: nvme}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node3
  labels: {kubernetes.io/hostname: node3, disk: hdd}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node4
  labels: {kubernetes.io/hostname: node4}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
