{{- if .Values.admissionPolicies.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "stowage.clusterMetadata" (list . "admission" "stowage-claim") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A status update can change a pod's annotations, and a Binding's are copied onto the pod.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
      # Otherwise the refusal would reach only the controller that makes the pods.
      {{- include "stowage.workloadRules" . | nindent 6 }}
  variables:
    - name: pod
      expression: |-
        {{- include "stowage.podOf" "object" | nindent 8 }}
    - name: oldPod
      expression: |-
        {{- include "stowage.podOf" "oldObject" | nindent 8 }}
    - name: claim
      expression: variables.pod.?metadata.?annotations[?'stowage.dev/claim']
    - name: oldClaim
      expression: |-
        oldObject == null ? optional.none() : variables.oldPod.?metadata.?annotations[?'stowage.dev/claim']
  validations:
    - expression: |-
        variables.claim == variables.oldClaim ||
        (request.kind.kind != 'Pod' && !variables.claim.hasValue()) ||
        authorizer.group('stowage.dev').resource('claims').check('write').allowed()
      reason: Forbidden
      message: >-
        Only Stowage may add, change or remove the annotation stowage.dev/claim. Leave it out of a new pod
        or a template, and keep it as it is on a placed pod.
---
{{ include "stowage.policyBinding" (list . "stowage-claim" "[Deny]") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "stowage.clusterMetadata" (list . "admission" "stowage-daemonset-owner") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchConditions:
    - name: owned-by-a-daemonset
      expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
  variables:
    - name: oldOwners
      expression: |-
        oldObject == null ? [] : oldObject.metadata.?ownerReferences.orValue([])
  validations:
    # blockOwnerDeletion is not compared, because the garbage collector changes it.
    - expression: |-
        request.userInfo.username in [
          'system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'
        ] ||
        object.metadata.ownerReferences.all(owner, owner.kind != 'DaemonSet' || variables.oldOwners.exists(old,
          old.kind == owner.kind && old.apiVersion == owner.apiVersion && old.uid == owner.uid &&
          old.?controller.orValue(false) == owner.?controller.orValue(false)
        )) ||
        authorizer.group('stowage.dev').resource('daemonsetpods').check('write').allowed()
      reason: Forbidden
      message: >-
        Only the DaemonSet controller may give a pod a DaemonSet as its owner, because Stowage exempts such
        pods from most of its rules. Remove the entry from metadata.ownerReferences.
---
{{ include "stowage.policyBinding" (list . "stowage-daemonset-owner" "[Deny]") }}
---
{{- $scheduler := include "stowage.schedulerName" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "stowage.clusterMetadata" (list . "admission" "stowage-ignored-keys") | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
      {{- include "stowage.workloadRules" . | nindent 6 }}
  variables:
    - name: pod
      expression: |-
        {{- include "stowage.podOf" "object" | nindent 8 }}
    - name: keys
      expression: |-
        ['stowage.dev/server-group'].filter(key, variables.pod.?metadata.?labels[?key].hasValue()) + [
          'stowage.dev/flavor', 'stowage.dev/extra-specs', 'stowage.dev/image-properties',
          'stowage.dev/availability-zone', 'stowage.dev/aggregate',
          'stowage.dev/same-host', 'stowage.dev/different-host', 'stowage.dev/ignore-hosts',
          'stowage.dev/build-near-host-ip', 'stowage.dev/cidr'
        ].filter(key, variables.pod.?metadata.?annotations[?key].hasValue())
  validations:
    - expression: size(variables.keys) == 0 || variables.pod.spec.schedulerName == '{{ $scheduler }}'
      messageExpression: |-
        'Only Stowage acts on ' + variables.keys.join(', ') + ': set schedulerName to {{ $scheduler }}'
    {{- if eq (include "stowage.layout" .) "optIn" }}
    - expression: |-
        size(variables.keys) == 0 ||
        (variables.pod.spec.containers + variables.pod.spec.?initContainers.orValue([])).exists(container,
          container.?resources.?limits[?'stowage.dev/placement'].hasValue()
        )
      messageExpression: |-
        'Only Stowage acts on ' + variables.keys.join(', ') + ': give a container the limit stowage.dev/placement: 1'
    {{- end }}
---
{{ include "stowage.policyBinding" (list . "stowage-ignored-keys" "[Warn]") }}
{{- end }}
