# The faults that a watcher cannot report itself.
groups:
  - name: offbeat
    rules:
      - alert: OffbeatDown
        expr: absent(up{job="offbeat"} == 1)
        for: 5m
        annotations:
          summary: No Offbeat watcher is running, so none of its rules are checked.

      - alert: OffbeatLagging
        expr: >
          offbeat_watch_lag_seconds > 3 * offbeat_watch_step_seconds + 120
          and offbeat_watch_backfilling == 0 and offbeat_watch_up == 1
        for: 10m
        annotations:
          summary: "The rule {{ $labels.rule }} is {{ $value | humanizeDuration }} behind."

      - alert: OffbeatCannotDeliver
        expr: offbeat_watch_undelivered > 0
        for: 5m
        annotations:
          summary: "Alerts are waiting for {{ $labels.receiver }}."
