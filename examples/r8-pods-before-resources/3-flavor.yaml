apiVersion: stowage.dev/v1alpha1
kind: Flavor
metadata:
  name: m1.small
spec:
  vcpus: 1
  ram: 2Gi
