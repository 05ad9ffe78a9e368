# Alert rules for Prometheus. The thresholds are starting points: see docs/monitoring.md.
groups:
  - name: trawl
    rules:
      - alert: TrawlNotReady
        expr: trawl_ready == 0 or up{job="trawl"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no whole answers; /v1/status says why"

      - alert: TrawlErrors
        expr: |
          sum by (job, dag) (rate(trawl_requests_total{code=~"internal|unavailable|timeout"}[5m]))
            / sum by (job, dag) (rate(trawl_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of the requests for {{ $labels.dag }} fail"

      - alert: TrawlShedding
        expr: |
          sum by (job, instance) (rate(trawl_requests_total{code="overloaded"}[5m]))
            / sum by (job, instance) (rate(trawl_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is past its capacity; add a replica"

      - alert: TrawlSlow
        expr: histogram_quantile(0.99, sum by (job, dag, le) (rate(trawl_request_duration_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 of {{ $labels.dag }} is above 50 ms"

      - alert: TrawlEmptyResults
        expr: |
          sum by (job, dag) (rate(trawl_results_total{fill="empty"}[5m]))
            / sum by (job, dag) (rate(trawl_results_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of the results of {{ $labels.dag }} are empty"

      - alert: TrawlDegraded
        expr: |
          sum by (job, dag) (rate(trawl_degraded_nodes_total[5m]) + rate(trawl_partial_answers_total[5m]))
            / sum by (job, dag) (rate(trawl_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Answers of {{ $labels.dag }} lack optional nodes or shards"

      - alert: TrawlReleaseFailing
        expr: trawl_release_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not taken the current release; /v1/status says why"

      - alert: TrawlTableStale
        expr: max by (job, table) (trawl_table_age_seconds unless trawl_stream_lag_messages) > 2 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has no stream, and was built over two days ago"

      - alert: TrawlStreamBehind
        expr: trawl_stream_lag_messages > 10000 or trawl_stream_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} on {{ $labels.instance }} is behind its topic"

      - alert: TrawlStreamGap
        expr: trawl_stream_gaps_total > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} lost updates to retention; rebuild it with --as-of"

      - alert: TrawlDeadLetters
        expr: increase(trawl_dead_letters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Updates to {{ $labels.table }} cannot be applied; see data_dir/dead-letters"

      - alert: TrawlTableWarning
        expr: trawl_table_warnings > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} on {{ $labels.instance }} may have wrong rows; /v1/status says why"
