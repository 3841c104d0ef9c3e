groups:
  - name: nbmilter
    rules:
      - alert: NbmilterDown
        expr: up{job="nbmilter"} == 0 or absent(up{job="nbmilter"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: nbmilter does not answer, so mail may be passing unfiltered.

      - alert: NbmilterErrors
        expr: increase(nbmilter_errors_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "nbmilter had a {{ $labels.kind }} error. Its log says more."

      - alert: NbmilterUntrained
        expr: nbmilter_trained == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: nbmilter has no trained model and tags no spam. Run nbmilter status.

      - alert: NbmilterRetrainStale
        expr: time() - nbmilter_last_retrain_timestamp_seconds > 48 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: nbmilter retrain has not finished a run for two days.

      - alert: NbmilterMailboxesUnreadable
        expr: nbmilter_retrain_problems > 0
        labels: {severity: warning}
        annotations:
          summary: nbmilter retrain could not read every mailbox. Run nbmilter doctor.

      # The gauge covers 30 days. The floor keeps a small site's few corrections from firing it.
      - alert: NbmilterCorrectionsRising
        expr: nbmilter_corrections > 1.5 * (nbmilter_corrections offset 7d) + 20
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Users have {{ $labels.kind }} far more mail than a week ago."

      - alert: NbmilterModelStale
        expr: nbmilter_model_stale_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: nbmilter cannot get the model from PostgreSQL, and serves the one that it has.
