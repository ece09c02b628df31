{{/* Object names are fixed rather than taken from the release: a cluster has room for one Stowage. */}}

{{/* Arguments: (list $ COMPONENT). */}}
{{- define "stowage.selector" -}}
app.kubernetes.io/name: stowage
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Arguments: (list $ COMPONENT). */}}
{{- define "stowage.labels" -}}
{{- $root := index . 0 -}}
{{ include "stowage.selector" . }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* Metadata of a cluster-scoped object. Arguments: (list $ COMPONENT NAME). */}}
{{- define "stowage.clusterMetadata" -}}
name: {{ index . 2 | quote }}
labels:
  {{- include "stowage.labels" . | nindent 2 }}
{{- end }}

{{/* Metadata of an object in the release's namespace. Arguments: (list $ COMPONENT NAME). */}}
{{- define "stowage.metadata" -}}
namespace: {{ (index . 0).Release.Namespace | quote }}
{{ include "stowage.clusterMetadata" . }}
{{- end }}

{{/* How the extender runs: scheduler, optIn or all. */}}
{{- define "stowage.layout" -}}
{{- eq .Values.mode "attach" | ternary .Values.attach.pods "scheduler" }}
{{- end }}

{{- define "stowage.schedulerName" -}}
{{- eq .Values.mode "attach" | ternary .Values.attach.schedulerName .Values.schedulerName }}
{{- end }}

{{/* The component, and the service account's suffix, of the pods that hold the extender. */}}
{{- define "stowage.extenderComponent" -}}
{{- eq .Values.mode "attach" | ternary "extender" "scheduler" }}
{{- end }}

{{/* NAMESPACE/NAME of the Lease that says which extender serves; empty where there is only one. */}}
{{- define "stowage.schedulerLease" -}}
{{- $layout := include "stowage.layout" . }}
{{- if eq $layout "scheduler" }}{{ .Release.Namespace }}/stowage-scheduler{{ end }}
{{- if eq $layout "all" }}{{ .Values.attach.lease }}{{ end }}
{{- end }}

{{/* Arguments: (list IMAGE-VALUES DEFAULT-TAG). */}}
{{- define "stowage.image" -}}
{{- $image := index . 0 -}}
{{- $version := $image.digest | empty | ternary (print ":" ($image.tag | default (index . 1))) (print "@" $image.digest) -}}
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{- define "stowage.anyAddress" -}}
{{- eq .Values.ipFamily "IPv6" | ternary "[::]" "0.0.0.0" }}
{{- end }}

{{/* A short name for a node, since a node's own may be too long for a label. */}}
{{- define "stowage.nodeId" -}}
{{- sha256sum . | trunc 8 }}
{{- end }}

{{/* Not empty unless the configuration turns preemption off, in any of the ways that Stowage reads as false. */}}
{{- define "stowage.preempts" -}}
{{- if not (has (dig "preemption" true (.Values.config | default dict) | toString | trim | lower) (list "false" "no" "off" "0")) }}true{{ end }}
{{- end }}
