# Sample Prometheus alert rules. They assume a scrape job named mysql-relay.
groups:
  - name: mysql-relay
    rules:
      - alert: RelayDown
        expr: up{job="mysql-relay"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: RelayNotFollowing
        expr: relay_upstream_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} receives nothing from its primary; relay status says why"

      - alert: RelayBehindPrimary
        expr: relay_upstream_lag_seconds > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind its primary"

      - alert: RelayReplicaBehind
        expr: relay_replica_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.server_id }} is {{ $value | humanizeDuration }} behind {{ $labels.instance }}"

      - alert: RelayLostReplicas
        expr: relay_replicas < max_over_time(relay_replicas[30m])
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} serves fewer replicas than it did"

      - alert: RelayFilterStoppedAStream
        expr: increase(relay_filter_stops_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Filter {{ $labels.filter }} on {{ $labels.instance }} stopped a replica; the relay's log names the transaction"

      - alert: RelayArchiveFailing
        expr: relay_archive_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its archive, so no file leaves its disk; relay status says why"

      - alert: RelayDiskFilling
        expr: >-
          relay_disk_free_bytes / relay_disk_size_bytes < 0.05
          or predict_linear(relay_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full; lower log.retention or set log.max_size"

      - alert: RelaySlowSyncs
        expr: histogram_quantile(0.99, rate(relay_log_sync_seconds_bucket[5m])) > 0.1 and relay_upstream_semi_sync == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on the primary wait {{ $value | humanizeDuration }} for the disk of {{ $labels.instance }}"
