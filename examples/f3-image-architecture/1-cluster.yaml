# An x86_64 image in a zone of aarch64 hosts.
# Result: pending, and the reason names the architecture.
---
apiVersion: v1
kind: Node
metadata:
  name: arm01
  labels: {kubernetes.io/hostname: arm01, kubernetes.io/arch: arm64}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {architecture: arm64}
---
apiVersion: v1
kind: Node
metadata:
  name: arm02
  labels: {kubernetes.io/hostname: arm02, kubernetes.io/arch: arm64}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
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
apiVersion: stowage.dev/v1alpha1
kind: HostAggregate
metadata:
  name: arm
spec:
  hosts: [arm01, arm02]
  availabilityZone: arm
---
apiVersion: stowage.dev/v1alpha1
kind: ImageProfile
metadata:
  name: legacy
spec:
  images: ["registry.example.com/legacy/*"]
  properties: {hw_architecture: x86_64}
