# Three replicas, one to a host, on two hosts: once by a server group alone, and once with the rule in native terms too.
# Result: one of each is Pending. Only `seen` fails a native rule, so only it would make Cluster Autoscaler add a node.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: unseen
spec:
  policy: anti-affinity
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: seen
spec:
  policy: anti-affinity
