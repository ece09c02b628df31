apiVersion: v1
kind: Pod
metadata:
  name: db-2
  labels: {stowage.dev/server-group: db}
spec:
  schedulerName: stowage
  priorityClassName: high
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "2"}
