apiVersion: v1
kind: Pod
metadata:
  name: red-1
  labels: {stowage.dev/server-group: red}
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "3"}
---
apiVersion: v1
kind: Pod
metadata:
  name: blue-1
  labels: {stowage.dev/server-group: blue}
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "3"}
---
apiVersion: v1
kind: Pod
metadata:
  name: red-2
  labels: {stowage.dev/server-group: red}
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "3"}
---
apiVersion: v1
kind: Pod
metadata:
  name: blue-2
  labels: {stowage.dev/server-group: blue}
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "3"}
---
apiVersion: v1
kind: Pod
metadata:
  name: red-3
  labels: {stowage.dev/server-group: red}
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "3"}
---
apiVersion: v1
kind: Pod
metadata:
  name: blue-3
  labels: {stowage.dev/server-group: blue}
spec:
  schedulerName: stowage
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "3"}
