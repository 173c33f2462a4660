# Example Prometheus rules. A page means that a person is needed now; a ticket can wait for working hours.
# Every coordinator reports the same figures about the store, hence max().
groups:
  - name: sagajet
    rules:
      - alert: SagasStuck
        expr: max(sagajet_sagas{status="stuck"}) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} sagas need a person"
          action: "coordinator ls --status stuck"

      - alert: SagasOwing
        # A saga owes a step for as long as its recheck is to come: five minutes by default.
        expr: max(sagajet_sagas_owing) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} ended sagas have an effect that is not known to be undone"
          action: "coordinator ls --owed"

      - alert: NoCoordinator
        expr: absent(sagajet_journal_lag_seconds)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No coordinator is up and in touch with NATS
          action: "coordinator doctor"

      - alert: SagasNotMoving
        # The reason may change during one outage, so it does not split the alert.
        expr: max(sagajet_stalled) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: 'Sagas are not moving:{{ range query "max by (reason) (sagajet_stalled) > 0" }} {{ .Labels.reason }}{{ end }}'
          action: "coordinator doctor"

      - alert: CoordinatorsBehind
        expr: max(sagajet_journal_lag_seconds) > 60
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Inputs wait {{ $value | humanizeDuration }} to be applied"
          action: "coordinator doctor"

      - alert: StoreFilling
        expr: max by (stream) (sagajet_store_bytes / sagajet_store_limit_bytes) > 0.5
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.stream }} is half full"
          action: Raise its max bytes, or shorten the retention

      - alert: StoreNearlyFull
        expr: max by (stream) (sagajet_store_bytes / sagajet_store_limit_bytes) > 0.65
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.stream }} is nearly 70% full, past which new sagas are refused"
          action: Raise its max bytes

      - alert: StepKeepsFailing
        expr: sum by (name, step) (rate(sagajet_attempts_failed_total[10m])) > 0 unless sum by (name, step) (rate(sagajet_step_duration_seconds_count{status="succeeded"}[10m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Step {{ $labels.step }} of {{ $labels.name }} is being retried, and never succeeds"
          action: "coordinator doctor"

      - alert: EventsParked
        expr: max(sagajet_parked_events) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} events could not be acted on"
          action: "coordinator parked"
