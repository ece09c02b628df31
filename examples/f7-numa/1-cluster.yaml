# A 6-vCPU Flavor on hosts with two 4-CPU cells.
# Result: `two-cells` is placed; `one-cell` is Pending, and so is `no-spec` unless `numa_default_nodes` is 0.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata:
  name: two-socket
spec:
  hosts: [compute01, compute02]
  inventory:
    numa: [{cpus: 4, memory: 16Gi}, {cpus: 4, memory: 16Gi}]
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: c6
spec:
  vcpus: 6
  ram: 4Gi
