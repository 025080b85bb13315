# Each alert fires for the target that earns it, not before its time, and not for a near miss.

rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: hot is judged against the limit, with both modes summed
    interval: 1m
    input_series:
      - series: cpuscope_cpu_seconds_total{instance="a", target="hot", mode="user"}
        values: 0+18x30
      - series: cpuscope_cpu_seconds_total{instance="a", target="hot", mode="system"}
        values: 0+12x30
      - series: cpuscope_cpu_limit_cores{instance="a", target="hot"}
        values: 0.5x30
      - series: cpuscope_cpu_seconds_total{instance="a", target="roomy", mode="user"}
        values: 0+200x30
      - series: cpuscope_cpu_limit_cores{instance="a", target="roomy"}
        values: 4x30
      - series: cpuscope_cpu_seconds_total{instance="a", target="burst", mode="user"}
        values: 0x10 60+60x7 480x12
      - series: cpuscope_cpu_limit_cores{instance="a", target="burst"}
        values: 1x30
    alert_rule_test:
      - eval_time: 10m
        alertname: CpuscopeTargetHot
      - eval_time: 18m
        alertname: CpuscopeTargetHot
        exp_alerts:
          - exp_labels: { instance: a, target: hot, severity: warning }
            exp_annotations:
              summary: hot on a uses 100% of the CPU that it may

  - name: throttled
    interval: 1m
    input_series:
      - series: cpuscope_cpu_throttled_seconds_total{instance="a", target="held"}
        values: 0+30x30
      - series: cpuscope_cpu_throttled_seconds_total{instance="a", target="brushed"}
        values: 0+12x30
    alert_rule_test:
      - eval_time: 10m
        alertname: CpuscopeTargetThrottled
      - eval_time: 18m
        alertname: CpuscopeTargetThrottled
        exp_alerts:
          - exp_labels: { instance: a, target: held, severity: warning }
            exp_annotations:
              summary: held on a is held back by its CPU quota

  - name: in disk wait, as against idle
    interval: 1m
    input_series:
      - series: cpuscope_blocked_seconds_total{instance="a", target="writer", cause="disk"}
        values: 0+48x30
      - series: cpuscope_blocked_seconds_total{instance="a", target="idle", cause="disk"}
        values: 0+24x30
      - series: cpuscope_blocked_seconds_total{instance="a", target="idle", cause="lock"}
        values: 0+6000x30
    alert_rule_test:
      - eval_time: 10m
        alertname: CpuscopeTargetInDiskWait
      - eval_time: 18m
        alertname: CpuscopeTargetInDiskWait
        exp_alerts:
          - exp_labels: { instance: a, target: writer, cause: disk, severity: warning }
            exp_annotations:
              summary: writer on a has 0.8 threads waiting for a disk

  - name: down, as against restarting
    interval: 1m
    input_series:
      - series: cpuscope_target_up{instance="a", target="dead"}
        values: 1 1 0 0 0 0
      - series: cpuscope_target_up{instance="a", target="restarting"}
        values: 1 1 0 1 0 1
      - series: up{job="cpuscope", instance="a"}
        values: 1x5
      - series: up{job="cpuscope", instance="b"}
        values: 1 1 0 0 0 0
      - series: up{job="other", instance="c"}
        values: 0x5
    alert_rule_test:
      - eval_time: 3m
        alertname: CpuscopeTargetDown
      - eval_time: 4m
        alertname: CpuscopeTargetDown
        exp_alerts:
          - exp_labels: { instance: a, target: dead, severity: critical }
            exp_annotations:
              summary: dead is not running on a
      - eval_time: 3m
        alertname: CpuscopeDown
      - eval_time: 4m
        alertname: CpuscopeDown
        exp_alerts:
          - exp_labels: { job: cpuscope, instance: b, severity: critical }
            exp_annotations:
              summary: cpuscope on b cannot be scraped
