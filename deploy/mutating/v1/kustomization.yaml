# Written by `make manifests`. Do not edit.
# The patch ends the warnings about workloads whose pods will now be given to Stowage.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- policy.yaml
patches:
- target:
    kind: ValidatingAdmissionPolicy
    name: stowage-(required|ignored-keys)
  patch: |
    - op: test
      path: /spec/variables/0/name
      value: mutating
    - op: replace
      path: /spec/variables/0/expression
      value: 'true'
