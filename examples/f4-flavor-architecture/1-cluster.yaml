# A Flavor with `Architecture: x86_64`.
# Result: only on the amd64 hosts.
---
apiVersion: v1
kind: Node
metadata:
  name: arm01
  labels: {kubernetes.io/hostname: arm01, kubernetes.io/arch: arm64}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {architecture: arm64}
---
apiVersion: v1
kind: Node
metadata:
  name: intel01
  labels: {kubernetes.io/hostname: intel01, kubernetes.io/arch: amd64}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {architecture: amd64}
---
apiVersion: v1
kind: Node
metadata:
  name: intel02
  labels: {kubernetes.io/hostname: intel02, kubernetes.io/arch: amd64}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {architecture: amd64}
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: x86.small
spec:
  vcpus: 1
  ram: 1Gi
  extraSpecs: {Architecture: x86_64}
