# Weight 40 for node3 and 60 for node5, which has room for two of three pods.
# Result: two on node5, then one on node3.
---
apiVersion: v1
kind: Node
metadata:
  name: node1
  labels: {kubernetes.io/hostname: node1}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node2
  labels: {kubernetes.io/hostname: node2}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node3
  labels: {kubernetes.io/hostname: node3}
status:
  allocatable: {cpu: "4", memory: 32Gi, pods: "110"}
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
---
apiVersion: v1
kind: Node
metadata:
  name: node5
  labels: {kubernetes.io/hostname: node5}
status:
  allocatable: {cpu: "2", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
