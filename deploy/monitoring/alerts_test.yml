rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'feedloom_lag_seconds{instance="a"}', values: 0x9 90x9}
      - {series: 'feedloom_request_seconds_count{route="home",status="200"}', values: 0+100x19}
      - {series: 'feedloom_request_seconds_count{route="home",status="503"}', values: 0x9 10+10x9}
    alert_rule_test:
      - {eval_time: 9m, alertname: FeedloomLagging, exp_alerts: []}
      - {eval_time: 9m, alertname: FeedloomFailingRequests, exp_alerts: []}
      - eval_time: 18m
        alertname: FeedloomLagging
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: Events wait for over a minute. Start more workers.}
      - eval_time: 18m
        alertname: FeedloomFailingRequests
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: Over 1% of requests fail.}
  - interval: 1m
    input_series:
      - {series: 'feedloom_store_up{instance="api"}', values: 1x4 stale}
      - {series: 'feedloom_store_up{instance="worker"}', values: 1x19}
      - {series: 'feedloom_stalled_partitions{instance="worker"}', values: 0x19}
      - {series: 'feedloom_request_seconds_count{route="home",status="200"}', values: 0+100x19}
      - {series: feedloom_shed_requests_total, values: 0+50x19}
    alert_rule_test:
      - {eval_time: 4m, alertname: FeedloomApiUnseen, exp_alerts: []}
      - eval_time: 9m
        alertname: FeedloomApiUnseen
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: No API process reports.}
      - eval_time: 9m
        alertname: FeedloomFailingRequests
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: Over 1% of requests fail.}
