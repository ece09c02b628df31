# Two 8 GiB hosts, one in an aggregate with RAM ratio 1.5, and six pods of 4 GiB.
# Result: three on compute01, two on compute02, one Pending.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "8", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "8", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata:
  name: dense
spec:
  hosts: [compute01]
  metadata: {ram_allocation_ratio: "1.5"}
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: m4
spec:
  vcpus: 1
  ram: 4Gi
