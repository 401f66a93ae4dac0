{{- if .Values.autoscaler.enabled }}
{{- $it := dict "root" . "part" "autoscaler" }}
{{- $here := merge (dict "namespace" .Release.Namespace) $it }}
{{- $name := include "kubefit.name" $it }}
{{- $recommender := .Values.autoscaler.recommenderName }}
{{- if not (regexMatch "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" $recommender) }}
  {{- fail "autoscaler.recommenderName is up to 63 lower-case letters, digits and inner hyphens" }}
{{- end }}
{{- $webhook := printf "kubefit-autoscaler-%s" $recommender }}
{{- $dryRun := .Values.autoscaler.dryRun }}

{{- include "kubefit.account" $it }}
  {{- include "kubefit.placementRules" . | nindent 2 }}
  - {apiGroups: [""], resources: [limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers, verticalpodautoscalercheckpoints]
    verbs: [get, list, watch]
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, watch]}
  # The nodes that node autoscalers could add.
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get]}
  # To find stock VPA, and other recommenders of the same name.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
  {{- if not $dryRun }}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers/status], verbs: [patch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalercheckpoints], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $webhook }}]
    verbs: [update]
---
{{ include "kubefit.leases" (merge (dict "leases" (list $name (printf "kubefit-recommender-%s" $recommender))) $here) }}
---
# The autoscaler fills it in. It is made here so that it goes with the release.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "kubefit.metadata" (merge (dict "name" $webhook) $it) }}
  {{- end }}
---
apiVersion: v1
kind: Service
{{ include "kubefit.metadata" $here }}
spec:
  ports: [{name: https, port: 443, targetPort: https}]
  selector:
    {{- include "kubefit.selector" $it | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "kubefit.metadata" $here }}
spec:
  replicas: {{ $dryRun | ternary 1 .Values.autoscaler.replicas }}
  selector:
    matchLabels:
      {{- include "kubefit.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubefit.selector" $it | nindent 8 }}
    spec:
      {{- include "kubefit.spread" $it | nindent 6 }}
      {{- $args := compact (list
        "autoscaler"
        (printf "--recommender-name=%s" $recommender)
        (printf "--webhook-service=%s/%s" .Release.Namespace $name)
        (printf "--leader-elect-resource-namespace=%s" .Release.Namespace)
        (printf "--leader-elect-resource-name=%s" $name)
        (printf "--secure-port=%d" (int .Values.autoscaler.port))
        ($dryRun | ternary "--dry-run" "")) }}
      {{- include "kubefit.pod" (merge (dict "port" (int .Values.autoscaler.port) "args" $args) $it) | nindent 6 }}
{{- end }}
