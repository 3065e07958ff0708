{{- $own := dict "root" . "part" "api" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "feedloom.metadata" $own | nindent 2 }}
spec:
  selector:
    {{- include "feedloom.selector" $own | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
