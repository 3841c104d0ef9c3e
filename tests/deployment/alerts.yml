# For `promtool test rules`. In each case the instance `bad` must fire and `good` must not.
rule_files: [../../config/prometheus/nbmilter-alerts.yml]
evaluation_interval: 1m

tests:
  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="nbmilter", instance="bad"}', values: 1 0x9}
      - {series: 'up{job="nbmilter", instance="good"}', values: 1 1 1 1 0 1x5}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="NbmilterDown", instance="bad"}', value: 1}]

  - name: not scraped at all
    interval: 1m
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: [{labels: '{alertname="NbmilterDown"}', value: 1}]

  - name: errors, untrained and training troubles
    interval: 1m
    input_series:
      - {series: 'up{job="nbmilter"}', values: 1x40}
      - {series: 'nbmilter_errors_total{instance="bad", kind="scan"}', values: 0x30 1x10}
      - {series: 'nbmilter_errors_total{instance="good", kind="scan"}', values: 0 1x40}
      - {series: 'nbmilter_trained{instance="bad"}', values: 0x40}
      - {series: 'nbmilter_trained{instance="good"}', values: 0x20 1x20}
      - {series: 'nbmilter_retrain_problems{instance="bad"}', values: 2x40}
      - {series: 'nbmilter_retrain_problems{instance="good"}', values: 0x40}
      - {series: 'nbmilter_model_stale_seconds{instance="bad"}', values: 0+60x40}
      - {series: 'nbmilter_model_stale_seconds{instance="good"}', values: 3x40}
      - {series: 'nbmilter_last_retrain_timestamp_seconds{instance="bad"}', values: -180000x40}
      - {series: 'nbmilter_last_retrain_timestamp_seconds{instance="good"}', values: -90000x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="NbmilterErrors", instance="bad"}', value: 1}
          - {labels: '{alertname="NbmilterUntrained", instance="bad"}', value: 1}
          - {labels: '{alertname="NbmilterMailboxesUnreadable", instance="bad"}', value: 1}
          - {labels: '{alertname="NbmilterModelStale", instance="bad"}', value: 1}
          - {labels: '{alertname="NbmilterRetrainStale", instance="bad"}', value: 1}

  - name: corrections over eight days
    interval: 4m
    input_series:
      - {series: 'up{job="nbmilter"}', values: 1x2880}
      - {series: 'nbmilter_corrections{instance="bad", kind="rescued"}', values: 40x2400 100x480}
      - {series: 'nbmilter_corrections{instance="good", kind="rescued"}', values: 2x2400 9x480}
      - {series: 'nbmilter_corrections{instance="good", kind="reported"}', values: 500x2400 600x480}
    promql_expr_test:
      - expr: *firing
        eval_time: 7d3h
        exp_samples: [{labels: '{alertname="NbmilterCorrectionsRising", instance="bad"}', value: 1}]
