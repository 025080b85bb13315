# Example alerts. `promtool test rules alerts_test.yml` tests them.

groups:
  - name: cpuscope
    rules:
      - alert: CpuscopeTargetHot
        expr: >
          sum without (mode) (rate(cpuscope_cpu_seconds_total[5m]))
          / cpuscope_cpu_limit_cores > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of the CPU that it may"

      # Needs `serve --why`. The value is the mean number of threads that the quota is holding.
      - alert: CpuscopeTargetThrottled
        expr: rate(cpuscope_cpu_throttled_seconds_total[5m]) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} is held back by its CPU quota"

      # Needs `serve --why`. The value is the mean number of threads in disk wait. An alert on
      # "lock" or "input" would fire for a healthy server, since idle threads sleep there too.
      - alert: CpuscopeTargetInDiskWait
        expr: rate(cpuscope_blocked_seconds_total{cause="disk"}[5m]) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} has {{ $value | printf \"%.1f\" }} threads waiting for a disk"

      - alert: CpuscopeTargetDown
        expr: cpuscope_target_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }} is not running on {{ $labels.instance }}"

      # Without this one, the others would just fall silent.
      - alert: CpuscopeDown
        expr: up{job="cpuscope"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "cpuscope on {{ $labels.instance }} cannot be scraped"
