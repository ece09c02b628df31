# The best host rejects pods at start.
# Result: the first pod fails on compute01, and its replacement runs on compute02.
---
# The annotation steers the sandbox's kubelet. `stowage simulate` starts no pods, so it stops at compute01.
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
  annotations:
    sandbox.stowage.dev/reject-pods: UnexpectedAdmissionError
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute02
  labels: {kubernetes.io/hostname: compute02}
status:
  allocatable: {cpu: "4", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute03
  labels: {kubernetes.io/hostname: compute03}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
