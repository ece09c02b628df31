apiVersion: apps/v1
kind: Deployment
metadata:
  name: cpu
spec:
  replicas: 5
  selector:
    matchLabels: {app: cpu}
  template:
    metadata:
      labels: {app: cpu}
      annotations:
        stowage.dev/flavor: c2
    spec:
      schedulerName: stowage
      nodeSelector: {kubernetes.io/hostname: few-cpus}
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 10m, memory: 16Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ram
spec:
  replicas: 4
  selector:
    matchLabels: {app: ram}
  template:
    metadata:
      labels: {app: ram}
      annotations:
        stowage.dev/flavor: m4
    spec:
      schedulerName: stowage
      nodeSelector: {kubernetes.io/hostname: little-ram}
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 10m, memory: 16Mi}
---
# By default RetryFilter, which reads ignore-hosts, would refuse this pod before ImagePropertiesFilter does.
apiVersion: v1
kind: Pod
metadata:
  name: billing
  annotations:
    stowage.dev/ignore-hosts: few-cpus,little-ram
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.example.com/legacy/billing:1.0
