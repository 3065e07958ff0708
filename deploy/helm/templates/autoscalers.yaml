{{- range $part := list "api" "worker" }}
{{- $own := dict "root" $ "part" $part }}
{{- $values := get $.Values $part }}
{{- if $values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "feedloom.metadata" $own | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "feedloom.name" $own | quote }}}
  minReplicas: {{ max 1 $values.replicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  {{- if eq $part "api" }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $values.autoscaling.cpuPercent }}}
  {{- else }}
  metrics:
    - type: External
      external:
        metric: {name: {{ quote $values.autoscaling.metric }}}
        target: {type: AverageValue, averageValue: {{ int $values.autoscaling.lagPerWorker | quote }}}
  {{- /* Each change shares the partitions out again, which pauses every worker. */}}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 60}
    scaleDown: {stabilizationWindowSeconds: 600}
  {{- end }}
{{- end }}
{{- end }}
