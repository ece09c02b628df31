# Three replicas prefer two nodes and avoid one another.
# Result: one each on node3 and node4, and the third elsewhere.
---
apiVersion: v1
kind: Node
metadata:
  name: node1
  labels: {kubernetes.io/hostname: node1, zone: "1"}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node2
  labels: {kubernetes.io/hostname: node2, zone: "2"}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node3
  labels: {kubernetes.io/hostname: node3, zone: "1", node-attribute: cpu}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: node4
  labels: {kubernetes.io/hostname: node4, zone: "2", node-attribute: cpu}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: nginx
  labels: {security: S1, app: nginx}
spec:
  nodeName: node2
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
