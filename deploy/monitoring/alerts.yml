groups:
  - name: feedloom
    rules:
      - alert: FeedloomProcessDown
        expr: up{job="feedloom"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer, or is waiting for its servers."}
      - alert: FeedloomUnseen  # a stopped container leaves discovery, and so is never down
        expr: absent(feedloom_stalled_partitions) or absent(feedloom_lag_seconds)
        for: 5m
        labels: {severity: page}
        annotations: {summary: "No worker reports, or none can measure the lag."}
      - alert: FeedloomApiUnseen
        expr: absent(feedloom_store_up unless feedloom_stalled_partitions)
        for: 2m
        labels: {severity: page}
        annotations: {summary: No API process reports.}
      - alert: FeedloomStoreDown
        expr: min(feedloom_store_up) == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: The store does not answer. Reads fail and workers wait.}
      - alert: FeedloomLogDown
        expr: min(feedloom_log_up) == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: The log does not answer. Writes fail.}
      - alert: FeedloomLagging
        expr: max(feedloom_lag_seconds) > 60
        for: 5m
        labels: {severity: page}
        annotations: {summary: Events wait for over a minute. Start more workers.}
      - alert: FeedloomWorkerStalled
        expr: feedloom_stalled_partitions > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} is stalled. Read its log, and restart it."}
      - alert: FeedloomEventsExpired
        expr: max(feedloom_expired_unread_events) > 0
        labels: {severity: page}
        annotations: {summary: Retention removed events before they were applied. Run feedloom doctor.}
      - alert: FeedloomTopicReplaced
        expr: max(feedloom_replaced_topics) > 0
        labels: {severity: page}
        annotations: {summary: "A topic was made again, and no event is applied. Run feedloom doctor."}
      - alert: FeedloomFailingRequests
        expr: >
          (sum(rate(feedloom_request_seconds_count{status=~"5.."}[5m])) or vector(0))
          + (sum(rate(feedloom_shed_requests_total[5m])) or vector(0))
          > 0.01 * sum(rate(feedloom_request_seconds_count[5m]))
        for: 5m
        labels: {severity: page}
        annotations: {summary: Over 1% of requests fail.}
      - alert: FeedloomShedding
        expr: sum(rate(feedloom_shed_requests_total[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: The API is full. Start more processes.}
      - alert: FeedloomCacheDown
        expr: min(feedloom_cache_up) == 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: Redis is bypassed. Pages are right but slower.}
      - alert: FeedloomWebhooksWaiting
        expr: max(feedloom_webhooks_waiting) > 1000
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: Webhooks are piling up. Run feedloom doctor and see the endpoint.}
      - alert: FeedloomDeadLetters
        expr: max(feedloom_dead_letters) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: Some events were refused. Run feedloom dead-letters list.}
