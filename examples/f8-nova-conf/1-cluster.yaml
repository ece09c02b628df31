# A `nova.conf` as it is, with ratios and a filter order but no capacity filter.
# Result: four of five `cpu` pods fit and three of four `ram` pods; `billing` fails two filters, and the first
# in the file gives the reason.
---
apiVersion: v1
kind: Node
metadata:
  name: few-cpus
  labels: {kubernetes.io/hostname: few-cpus, kubernetes.io/arch: arm64}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {architecture: arm64}
---
apiVersion: v1
kind: Node
metadata:
  name: little-ram
  labels: {kubernetes.io/hostname: little-ram, kubernetes.io/arch: arm64}
status:
  allocatable: {cpu: "32", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {architecture: arm64}
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: c2
spec:
  vcpus: 2
  ram: 1Gi
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: m4
spec:
  vcpus: 1
  ram: 4Gi
---
apiVersion: stowage.dev/v1alpha1
kind: ImageProfile
metadata:
  name: legacy
spec:
  images: ["registry.example.com/legacy/*"]
  properties: {hw_architecture: x86_64}
