# What Prometheus needs to scrape a watcher that runs with `--port 9470`, and to notice when it stops.
rule_files: [prometheus-rules.yaml]

scrape_configs:
  - job_name: offbeat
    honor_labels: true # keeps each series' own `job` and `instance`
    # authorization: {credentials_file: /run/secrets/offbeat-key}
    static_configs:
      - targets: ["localhost:9470"]
