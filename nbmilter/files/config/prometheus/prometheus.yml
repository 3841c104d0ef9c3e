# Lines for prometheus.yml. Copy nbmilter-alerts.yml beside it.
# The alerts and the dashboard expect the job to be named nbmilter.
rule_files:
  - nbmilter-alerts.yml

scrape_configs:
  - job_name: nbmilter
    static_configs:
      - targets: ["127.0.0.1:9895"]
