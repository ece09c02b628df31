apiVersion: stowage.dev/v1alpha1
kind: ServerGroup
metadata:
  name: web
spec:
  policy: anti-affinity
