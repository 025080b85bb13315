# An example. Merge it into your own prometheus.yml, and put alerts.yml beside that.

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cpuscope
    # A whole number of cpuscope's intervals, and at most a minute so that no peak is missed.
    scrape_interval: 15s
    static_configs:
      # One address for each host.
      - targets: ["127.0.0.1:9656"]
