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
