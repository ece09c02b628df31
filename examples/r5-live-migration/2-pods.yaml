apiVersion: v1
kind: Pod
metadata:
  name: vm-b-target
  labels: {stowage.dev/server-group: vms, example.com/vm: b}
  annotations:
    stowage.dev/different-host: vm-b
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
