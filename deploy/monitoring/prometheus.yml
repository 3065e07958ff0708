# For a Prometheus on the Compose network. The file `monitoring.key` holds one of FEEDLOOM_MONITORING_KEYS.
global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: feedloom
    authorization:
      credentials_file: monitoring.key
    dns_sd_configs:
      - {names: [api, worker], type: A, port: 8000}
