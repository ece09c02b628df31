apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  schedulerName: stowage
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels: {security: S1, app-name: httpd}
          topologyKey: kubernetes.io/hostname
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
