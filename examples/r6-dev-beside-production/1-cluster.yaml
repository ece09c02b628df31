# An isolated dev aggregate at 4:1 on limits, beside production at 1:1.
# Result: four of five `shop` pods fit on prod01, and none lands on dev01; eight of nine `dev` pods fit there.
---
apiVersion: v1
kind: Node
metadata:
  name: prod01
  labels: {kubernetes.io/hostname: prod01}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: dev01
  labels: {kubernetes.io/hostname: dev01}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata:
  name: dev
spec:
  hosts: [dev01]
  isolated: true
  metadata: {size_from: limits, cpu_allocation_ratio: "4.0", ram_allocation_ratio: "4.0"}
