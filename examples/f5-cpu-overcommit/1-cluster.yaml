# A 4-CPU host at CPU ratio 16.
# Result: 32 pods of 2 vCPUs fit and the 33rd does not; one of 8 vCPUs never fits.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "4", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: c2
spec:
  vcpus: 2
  ram: 512Mi
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: c8
spec:
  vcpus: 8
  ram: 512Mi
