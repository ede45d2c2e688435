# Each rule is quiet at first, and then fires. A sample is taken every minute.
rule_files: [rules.yml]
tests:
  - name: WeirStoreNotReady
    interval: 1m
    input_series:
      - {series: 'weir_store_ready{instance="a"}', values: 1 0 1 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeirStoreNotReady}
      - eval_time: 5m
        alertname: WeirStoreNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot record spending, so it refuses calls."}
  - name: WeirCallsFailing
    interval: 1m
    input_series:
      - {series: 'weir_calls_total{model="m",result="ok"}', values: 0+100x30}
      - {series: 'weir_calls_total{model="m",result="failed"}', values: 0+1x10 30+20x19}
    alert_rule_test:
      - {eval_time: 10m, alertname: WeirCallsFailing}
      - eval_time: 25m
        alertname: WeirCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, model: m}
            exp_annotations: {summary: "Over 5% of calls to m fail."}
  - name: WeirBudgetNearlySpent
    interval: 1m
    input_series:
      - {series: 'weir_budget_used{project="p",window="day",unit="usd"}', values: 7 8}
      - {series: 'weir_budget_limit{project="p",window="day",unit="usd"}', values: 10 10}
      - {series: 'weir_budget_used{project="off",window="day",unit="usd"}', values: 1 1}
      - {series: 'weir_budget_limit{project="off",window="day",unit="usd"}', values: 0 0}
    alert_rule_test:
      - {eval_time: 0m, alertname: WeirBudgetNearlySpent}
      - eval_time: 1m
        alertname: WeirBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, project: p, window: day, unit: usd}
            exp_annotations: {summary: "p has used 80% of a budget (day)."}
  - name: WeirCostSpike
    interval: 1m
    input_series:
      - {series: 'weir_cost_usd_total{project="p"}', values: 0+0.25x1500 377+2x60}
    alert_rule_test:
      - {eval_time: 25h, alertname: WeirCostSpike}
      - eval_time: 26h
        alertname: WeirCostSpike
        exp_alerts:
          - exp_labels: {severity: warning, project: p}
            exp_annotations: {summary: "p spends over five times its usual hour."}
  - name: WeirBreakerOpen
    interval: 1m
    input_series:
      - {series: 'weir_breaker_open{upstream="u",target_model="m"}', values: 0 1 0 1x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeirBreakerOpen}
      - eval_time: 6m
        alertname: WeirBreakerOpen
        exp_alerts:
          - exp_labels: {severity: warning, upstream: u, target_model: m}
            exp_annotations: {summary: "The breaker of u/m is open."}
  - name: WeirProviderThrottling
    interval: 1m
    input_series:
      - {series: 'weir_attempts_total{upstream="u",target_model="m",result="ok"}', values: 0+100x30}
      - {series: 'weir_attempts_total{upstream="u",target_model="m",result="throttled"}', values: 0+5x10 80+30x19}
    alert_rule_test:
      - {eval_time: 10m, alertname: WeirProviderThrottling}
      - eval_time: 25m
        alertname: WeirProviderThrottling
        exp_alerts:
          - exp_labels: {severity: warning, upstream: u, target_model: m}
            exp_annotations: {summary: "u/m answers 429 to over a tenth of attempts."}
  - name: WeirQueueStuck
    interval: 1m
    input_series:
      - {series: 'weir_jobs_age_seconds{project="p"}', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: WeirQueueStuck}
      - eval_time: 25m
        alertname: WeirQueueStuck
        exp_alerts:
          - exp_labels: {severity: warning, project: p}
            exp_annotations: {summary: "Jobs of p have waited for over 15 minutes."}
  - name: WeirDeadLetters
    interval: 1m
    input_series:
      - {series: 'weir_jobs_ended_total{project="p",status="dead"}', values: 0x5 1x5}
      - {series: 'weir_jobs_ended_total{project="p",status="done"}', values: 0+1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: WeirDeadLetters}
      - eval_time: 8m
        alertname: WeirDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, project: p}
            exp_annotations: {summary: "p has new dead letters."}
  - name: WeirTelemetryLost
    interval: 1m
    input_series:
      - {series: 'weir_telemetry_lost_total{kind="traces"}', values: 0x5 9x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: WeirTelemetryLost}
      - eval_time: 8m
        alertname: WeirTelemetryLost
        exp_alerts:
          - exp_labels: {severity: warning, kind: traces}
            exp_annotations: {summary: "Some traces could not be delivered."}
