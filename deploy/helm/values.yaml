# Build deploy/Dockerfile, and push the image where your cluster can pull it.
image:
  repository: ""
  tag: "" # the chart's appVersion, unless it is set
  pullSecrets: []

# The name of a Secret that you have made. Each of its keys is a setting, such as FEEDLOOM_API_KEYS or FEEDLOOM_POSTGRES.
secret: ""

# The settings that are not secret, such as FEEDLOOM_KAFKA or FEEDLOOM_PARTITIONS.
settings: {}

# The name of a Secret of certificates and keys. Each of its keys becomes a file in /etc/feedloom.
filesSecret: ""

# One process uses one core, so add replicas rather than CPU.
api:
  replicas: 2
  port: 8000
  resources:
    requests: { cpu: 500m, memory: 384Mi }
    limits: { memory: 512Mi }
  autoscaling:
    enabled: false
    maxReplicas: 10
    cpuPercent: 120 # of the request

worker:
  replicas: 2
  port: 8000
  resources:
    requests: { cpu: 500m, memory: 384Mi }
    limits: { memory: 512Mi }
  # It needs an adapter that serves max(feedloom_lag_events) from Prometheus as an external metric.
  autoscaling:
    enabled: false
    maxReplicas: 8 # more workers than partitions would be idle
    metric: feedloom_lag_events
    lagPerWorker: 2000

migrate:
  seconds: 3600 # an upgrade that takes longer is stopped, and can be run again
  resources:
    requests: { cpu: 250m, memory: 384Mi }
    limits: { memory: 512Mi }

podAnnotations: {}
nodeSelector: {}
tolerations: []
