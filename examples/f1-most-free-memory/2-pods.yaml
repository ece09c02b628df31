apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
