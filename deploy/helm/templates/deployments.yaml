{{- range $part, $command := dict "api" "serve" "worker" "worker" }}
{{- $own := dict "root" $ "part" $part }}
{{- $values := get $.Values $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "feedloom.metadata" $own | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "feedloom.selector" $own | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "feedloom.selector" $own | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "feedloom.pod" $own | nindent 6 }}
      terminationGracePeriodSeconds: 50
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "feedloom.selector" $own | nindent 14 }}
      containers:
        - {{ include "feedloom.container" $own | nindent 10 | trim }}
          args: [{{ $command }}, --host, 0.0.0.0, --port, {{ quote $values.port }}]
          ports:
            - {name: http, containerPort: {{ $values.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if eq $part "api" }}
          {{- /* Requests still come while the service forgets this pod. */}}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "feedloom.metadata" $own | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "feedloom.selector" $own | nindent 6 }}
{{- end }}
