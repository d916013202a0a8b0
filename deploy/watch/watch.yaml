# Example rules for `offbeat watch`. docs/watch.md lists every key.
prometheus:
  url: http://localhost:9090
  # bearer_token_file: /run/secrets/prometheus-token
alertmanager:
  url: http://localhost:9093

rules:
  - name: TrafficDrop
    query: sum by (service, zone) (rate(http_requests_total[5m]))
    group_by: [service]
    direction: down
    min_deviation: 1 # requests a second
    absent_for: 15m
    labels: {severity: page}

  - name: ErrorRatio
    query: >
      sum by (service, zone) (rate(http_requests_total{code=~"5.."}[5m]))
      / sum by (service, zone) (rate(http_requests_total[5m]))
    group_by: [service]
    direction: up
    min_deviation: 0.01
    for: 10m
    allow_empty: true # there may be no errors at all
    labels: {severity: page}

  - name: Latency
    query: histogram_quantile(0.99, sum by (service, le) (rate(http_request_duration_seconds_bucket[5m])))
    group_by: [service]
    direction: up
    min_deviation: 0.05 # seconds
    for: 15m
    labels: {severity: ticket}

  - name: DatabaseMemory
    query: sum by (namespace, container, pod) (container_memory_working_set_bytes{container="postgres"})
    ignore_labels: [pod] # a new pod inherits its predecessor's history
    group_by: [namespace, container]
    direction: up
    budget: 1/year
    labels: {severity: ticket}
