# Three 2-CPU pods with `soft-affinity` and `initialSize: 3`, in a zone of two 4-CPU hosts.
# Result: two on one host, the third on the other.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
# The roomiest host lies outside the zone.
apiVersion: v1
kind: Node
metadata:
  name: compute03
  labels: {kubernetes.io/hostname: compute03}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata:
  name: gd01
spec:
  hosts: [compute01, compute02]
  availabilityZone: gd01
---
apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: web
spec:
  policy: soft-affinity
  initialSize: 3
