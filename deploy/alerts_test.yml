# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'sagajet_sagas{status="stuck",instance="a"}', values: "0 0 2 2 2"}
      - {series: 'sagajet_sagas{status="stuck",instance="b"}', values: "0 0 2 2 2"}
      - {series: sagajet_journal_lag_seconds, values: "1 1 1 1 1 stale"}
      - {series: 'sagajet_store_bytes{stream="SAGAJET_default"}', values: "10 10 10 66 66"}
      - {series: 'sagajet_store_limit_bytes{stream="SAGAJET_default"}', values: "100x4"}
    promql_expr_test:
      - {expr: 'count(ALERTS)', eval_time: 1m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="SagasStuck"}', value: 1}
          - {labels: '{alertname="StoreNearlyFull"}', value: 1}
      - expr: count(ALERTS{alertname="NoCoordinator",alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'sagajet_stalled{reason="inputs",instance="a"}', values: "0 1 0 0"}
      - {series: 'sagajet_stalled{reason="full",instance="a"}', values: "0 0 1 0"}
      - {series: 'sagajet_stalled{reason="full",instance="b"}', values: "0 0 0 0"}
    alert_rule_test:
      - {alertname: SagasNotMoving, eval_time: 1m, exp_alerts: []}
      - alertname: SagasNotMoving
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Sagas are not moving: full", action: coordinator doctor}
      - {alertname: SagasNotMoving, eval_time: 3m, exp_alerts: []}
