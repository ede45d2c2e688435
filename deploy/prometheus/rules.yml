# Alert rules for Weir's metrics. Test them with: promtool test rules rules_test.yml
groups:
  - name: weir
    rules:
      - alert: WeirStoreNotReady
        expr: weir_store_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot record spending, so it refuses calls."
      - alert: WeirCallsFailing
        expr: >
          sum by (model) (rate(weir_calls_total{result="failed"}[5m]))
          / sum by (model) (rate(weir_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of calls to {{ $labels.model }} fail."
      - alert: WeirBudgetNearlySpent
        expr: max by (project, key, window, unit) (weir_budget_used / (weir_budget_limit > 0)) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.project "The gateway" }} has used 80% of a budget ({{ $labels.window }}).'
      - alert: WeirCostSpike
        expr: >
          sum by (project) (increase(weir_cost_usd_total[1h])) > 10
          and sum by (project) (increase(weir_cost_usd_total[1h]))
          > 5 * sum by (project) (increase(weir_cost_usd_total[24h] offset 1h)) / 24
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }} spends over five times its usual hour."
      - alert: WeirBreakerOpen
        expr: max by (upstream, target_model) (weir_breaker_open) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The breaker of {{ $labels.upstream }}/{{ $labels.target_model }} is open."
      - alert: WeirProviderThrottling
        expr: >
          sum by (upstream, target_model) (rate(weir_attempts_total{result="throttled"}[5m]))
          / sum by (upstream, target_model) (rate(weir_attempts_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }}/{{ $labels.target_model }} answers 429 to over a tenth of attempts."
      - alert: WeirQueueStuck
        expr: max by (project) (weir_jobs_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.project }} have waited for over 15 minutes."
      - alert: WeirDeadLetters
        expr: sum by (project) (increase(weir_jobs_ended_total{status="dead"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }} has new dead letters."
      - alert: WeirTelemetryLost
        expr: sum by (kind) (increase(weir_telemetry_lost_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some {{ $labels.kind }} could not be delivered."
