{{/* The rules that match everything with a pod template. */}}
{{- define "stowage.workloadRules" -}}
- apiGroups: [""]
  apiVersions: [v1]
  operations: [CREATE, UPDATE]
  resources: [replicationcontrollers]
- apiGroups: [apps]
  apiVersions: [v1]
  operations: [CREATE, UPDATE]
  resources: [deployments, replicasets, statefulsets, daemonsets]
- apiGroups: [batch]
  apiVersions: [v1]
  operations: [CREATE, UPDATE]
  resources: [jobs, cronjobs]
{{- end }}

{{/* CEL: a workload's pod template, or else the pod or Binding itself. Argument: object or oldObject. */}}
{{- define "stowage.podOf" -}}
request.kind.kind in ['Pod', 'Binding'] ? dyn({{ . }}) :
request.kind.kind == 'CronJob' ? dyn({{ . }}).spec.jobTemplate.spec.template :
dyn({{ . }}).spec.template
{{- end }}

{{/* Arguments: (list $ POLICY ACTIONS). */}}
{{- define "stowage.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "stowage.clusterMetadata" (list (index . 0) "admission" (index . 1)) | nindent 2 }}
spec:
  policyName: {{ index . 1 }}
  validationActions: {{ index . 2 }}
{{- end }}

{{/* The version in which the cluster serves MutatingAdmissionPolicy; empty if it does not. */}}
{{- define "stowage.mutatingApi" -}}
{{- $found := "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $found = . }}
{{- end }}
{{- end }}
{{- /* `helm template` knows the version, but no kinds. */}}
{{- semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "v1" $found }}
{{- end }}

{{/* Selects the namespaces with one of those values. Arguments: (list $ VALUES). */}}
{{- define "stowage.optedIn" -}}
namespaceSelector:
  matchExpressions:
    - {key: stowage.dev/scheduling, operator: In, values: {{ index . 1 }}}
    # Stowage's own pods must never wait for Stowage.
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ (index . 0).Release.Namespace | quote }}]}
{{- end }}

{{/* CEL: whether a pod opts in to an attached extender. Argument: the pod. */}}
{{- define "stowage.hasPlacementLimit" -}}
({{ . }}.spec.containers + {{ . }}.spec.?initContainers.orValue([])).exists(container,
  container.?resources.?limits[?'stowage.dev/placement'].hasValue()
)
{{- end }}

{{/*
The CEL variables `pod`, and `namesStowage` and `hasLimit`: whether it does what it takes to reach Stowage, or is a
template whose pods will be made to. `mutating` comes first, where deploy/mutating patches it.
*/}}
{{- define "stowage.reachVariables" -}}
{{- $scheduler := include "stowage.schedulerName" . -}}
- name: mutating
  expression: {{ include "stowage.mutatingApi" . | empty | not | quote }}
- name: pod
  expression: |-
    {{- include "stowage.podOf" "object" | nindent 4 }}
- name: willBeMutated
  expression: |-
    variables.mutating && request.kind.kind != 'Pod' && request.namespace != '{{ .Release.Namespace }}' &&
    namespaceObject.metadata.?labels[?'stowage.dev/scheduling'].orValue('') in ['enabled', 'required'] &&
    variables.pod.spec.schedulerName in ['default-scheduler', '{{ $scheduler }}']
- name: namesStowage
  expression: variables.pod.spec.schedulerName == '{{ $scheduler }}' || variables.willBeMutated
{{- if eq (include "stowage.layout" .) "optIn" }}
- name: hasLimit
  expression: |-
    {{- include "stowage.hasPlacementLimit" "variables.pod" | nindent 4 }} || variables.willBeMutated
{{- end }}
{{- end }}
