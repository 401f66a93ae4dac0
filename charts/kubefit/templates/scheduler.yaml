{{- if .Values.scheduler.enabled }}
{{- $it := dict "root" . "part" "scheduler" }}
{{- $here := merge (dict "namespace" .Release.Namespace) $it }}
{{- $name := include "kubefit.name" $it }}
{{- $shadow := .Values.scheduler.shadow }}

{{- $config := dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration" }}
{{- $_ := set $config "profiles" (list (dict "schedulerName" .Values.scheduler.name)) }}
{{- $config = mergeOverwrite $config (deepCopy .Values.scheduler.config) }}
{{- $isDefault := false }}
{{- range $config.profiles }}
  {{- if eq (.schedulerName | default "default-scheduler") "default-scheduler" }}{{ $isDefault = true }}{{ end }}
{{- end }}
{{- $lease := dict "resourceName" $name "resourceNamespace" .Release.Namespace }}
{{- if $isDefault }}{{ $lease = dict "resourceName" "kube-scheduler" "resourceNamespace" "kube-system" }}{{ end }}
{{- $_ := set $config "leaderElection" (mergeOverwrite $lease ($config.leaderElection | default dict)) }}

{{- include "kubefit.account" $it }}
  {{- include "kubefit.placementRules" . | nindent 2 }}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, devicetaintrules], verbs: [list, watch]}
  {{- if not $shadow }}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, delete]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status, persistentvolumes, persistentvolumeclaims], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, create, update, patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update, patch]}
  - {apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups, podgroups/status], verbs: [patch]}
---
{{ include "kubefit.leases" (merge (dict "namespace" $lease.resourceNamespace "leases" (list $lease.resourceName)) $it) }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "kubefit.metadata" $here }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "kubefit.metadata" $here }}
spec:
  replicas: {{ $shadow | ternary 1 .Values.scheduler.replicas }}
  selector:
    matchLabels:
      {{- include "kubefit.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubefit.selector" $it | nindent 8 }}
      annotations:
        kubefit/config-hash: {{ toYaml $config | sha256sum }}
    spec:
      {{- include "kubefit.spread" $it | nindent 6 }}
      volumes: [{name: config, configMap: {name: {{ $name }}}}]
      {{- $args := compact (list "scheduler" "--config=/etc/kubefit/config.yaml" ($shadow | ternary "--shadow" "")) }}
      {{- include "kubefit.pod" (merge (dict "port" 10259 "args" $args) $it) | nindent 6 }}
          volumeMounts: [{name: config, mountPath: /etc/kubefit, readOnly: true}]
{{- end }}
