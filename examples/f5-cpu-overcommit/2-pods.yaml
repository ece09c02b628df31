# No ratio lets one pod be larger than its host.
apiVersion: v1
kind: Pod
metadata:
  name: large
  annotations:
    stowage.dev/flavor: c8
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: 10m, memory: 16Mi}
