{{- /*
Deleting a definition deletes its objects, and stock VPA may own these. So each is added only where
the cluster is seen to lack it, and is never changed or removed. `helm template` sees no cluster.
*/}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
  {{- $definitions := list }}
  {{- if .Values.autoscaler.enabled }}
    {{- $definitions = (.Files.Get "definitions/autoscaler.json" | fromJson).items }}
  {{- end }}
  {{- if .Values.agent.enabled }}
    {{- $definitions = append $definitions (.Files.Get "definitions/agent.json" | fromJson) }}
  {{- end }}
  {{- range $definitions }}
    {{- if not (lookup .apiVersion .kind "" .metadata.name) }}
      {{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ merge . $keep | toYaml }}
    {{- end }}
  {{- end }}
{{- end }}
