rule_files: [../../../configs/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'trawl_ready{job="well"}', values: 1+0x30}
      - {series: 'trawl_ready{job="sick"}', values: 0+0x30}
      - {series: 'trawl_requests_total{job="well", code="timeout"}', values: 0+1x30}
      - {series: 'trawl_requests_total{job="sick", code="timeout"}', values: 0+50x30}
      - {series: 'trawl_requests_total{job="well", code="overloaded"}', values: 0+1x30}
      - {series: 'trawl_requests_total{job="sick", code="overloaded"}', values: 0+50x30}
      - {series: 'trawl_requests_total{job="well", code="ok"}', values: 0+1000x30}
      - {series: 'trawl_requests_total{job="sick", code="ok"}', values: 0+1000x30}
      - {series: 'trawl_request_duration_seconds_bucket{job="well", le="0.05"}', values: 0+999x30}
      - {series: 'trawl_request_duration_seconds_bucket{job="sick", le="0.05"}', values: 0+900x30}
      - {series: 'trawl_request_duration_seconds_bucket{job="well", le="0.1"}', values: 0+1000x30}
      - {series: 'trawl_request_duration_seconds_bucket{job="sick", le="0.1"}', values: 0+1000x30}
      - {series: 'trawl_request_duration_seconds_bucket{job="well", le="+Inf"}', values: 0+1000x30}
      - {series: 'trawl_request_duration_seconds_bucket{job="sick", le="+Inf"}', values: 0+1000x30}
      - {series: 'trawl_results_total{job="well", fill="empty"}', values: 0+10x30}
      - {series: 'trawl_results_total{job="sick", fill="empty"}', values: 0+500x30}
      - {series: 'trawl_results_total{job="well", fill="full"}', values: 0+1000x30}
      - {series: 'trawl_results_total{job="sick", fill="full"}', values: 0+500x30}
      - {series: 'trawl_degraded_nodes_total{job="well"}', values: 0+1x30}
      - {series: 'trawl_degraded_nodes_total{job="sick"}', values: 0+100x30}
      - {series: 'trawl_partial_answers_total{job="well"}', values: 0+0x30}
      - {series: 'trawl_partial_answers_total{job="sick"}', values: 0+0x30}
      - {series: 'trawl_release_failing{job="well"}', values: 0+0x30}
      - {series: 'trawl_release_failing{job="sick"}', values: 1+0x30}
      - {series: 'trawl_table_age_seconds{job="well", table="built"}', values: 3600+60x30}
      - {series: 'trawl_table_age_seconds{job="sick", table="built"}', values: 200000+60x30}
      - {series: 'trawl_table_age_seconds{job="well", table="streamed"}', values: 200000+60x30}
      - {series: 'trawl_table_age_seconds{job="sick", table="streamed"}', values: 200000+60x30}
      - {series: 'trawl_stream_lag_messages{job="well", table="streamed"}', values: 5+0x30}
      - {series: 'trawl_stream_lag_messages{job="sick", table="streamed"}', values: 20000+0x30}
      - {series: 'trawl_stream_gaps_total{job="well"}', values: 0+0x30}
      - {series: 'trawl_stream_gaps_total{job="sick"}', values: 1+0x30}
      - {series: 'trawl_dead_letters_total{job="well"}', values: 3+0x30}
      - {series: 'trawl_dead_letters_total{job="sick"}', values: 0+1x30}
      - {series: 'trawl_table_warnings{job="well"}', values: 0+0x30}
      - {series: 'trawl_table_warnings{job="sick"}', values: 1+0x30}
    promql_expr_test:
      - expr: count by (job, alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{job="sick", alertname="TrawlNotReady"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlErrors"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlShedding"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlSlow"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlEmptyResults"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlDegraded"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlReleaseFailing"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlTableStale"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlStreamBehind"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlStreamGap"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlDeadLetters"}', value: 1}
          - {labels: '{job="sick", alertname="TrawlTableWarning"}', value: 1}
