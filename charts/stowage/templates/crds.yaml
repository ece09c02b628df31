{{- /* Templates rather than a crds/ folder, which `helm upgrade` would never update. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- /* Deleting a CRD deletes every resource of its kind. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" }}
{{- $labels := include "stowage.labels" (list $ "crd") | fromYaml }}
---
{{ merge $crd (dict "metadata" (dict "annotations" $keep "labels" $labels)) | toYaml }}
{{- end }}
{{- end }}
