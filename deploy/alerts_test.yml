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
