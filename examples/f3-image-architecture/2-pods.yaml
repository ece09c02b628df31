apiVersion: v1
kind: Pod
metadata:
  name: billing
  annotations:
    stowage.dev/availability-zone: arm
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.example.com/legacy/billing:1.0
