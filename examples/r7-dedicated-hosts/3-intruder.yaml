# A pod with a nodeName passes no scheduler. Stowage reports it and does not evict it.
apiVersion: v1
kind: Pod
metadata:
  name: intruder
  namespace: shop
spec:
  nodeName: vault01
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
