# A database on a local volume, and a batch pod that waits for room; then `kubectl rollout restart statefulset`.
# Result: `ledger-0` comes back on compute01, and the batch pod still waits.
---
apiVersion: v1
kind: Node
metadata:
  name: compute01
  labels: {kubernetes.io/hostname: compute01}
status:
  allocatable: {cpu: "12", memory: 48Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: node-local
provisioner: sandbox.stowage.dev/local
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: six-cores
spec:
  vcpus: 6
  ram: 12Gi
