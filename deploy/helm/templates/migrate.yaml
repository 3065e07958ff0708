{{- $own := dict "root" . "part" "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "feedloom.metadata" $own | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int .Values.migrate.seconds }}
  template:
    metadata:
      labels:
        {{- include "feedloom.selector" $own | nindent 8 }}
    spec:
      {{- include "feedloom.pod" $own | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "feedloom.container" $own | nindent 10 | trim }}
          args: [migrate]
