# Prometheus rules. The thresholds suit road vehicles that report at least twice a minute.
groups:
  - name: steadfence-figures
    rules:
      - record: steadfence:fixes_used:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_fixes_used[5m]))
      - record: steadfence:fixes_repeated:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_fixes_repeated[5m]))
      - record: steadfence:fixes_behind_watermark:rate5m
        expr: |
          sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_fixes_behind_watermark[5m]))
      - record: steadfence:transitions:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_transitions[5m]))
      - record: steadfence:suppressed:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_suppressed[5m]))
      - record: steadfence:rejected:rate5m
        expr: |
          sum by (job_name, operator_name, reason) (
            rate(flink_taskmanager_job_task_operator_steadfence_reason_rejected[5m]))
      - record: steadfence:device_warnings:rate5m
        expr: |
          sum by (job_name, reason) (rate(flink_taskmanager_job_task_operator_steadfence_reason_device_warnings[5m]))
      - record: steadfence:stamps_ahead_seconds
        expr: max by (job_name) (flink_taskmanager_job_task_operator_steadfence_stamps_ahead_ms) / 1000
      - record: steadfence:devices
        expr: sum by (job_name) (flink_taskmanager_job_task_operator_steadfence_devices)
      - record: steadfence:held_fixes
        expr: sum by (job_name) (flink_taskmanager_job_task_operator_steadfence_held_fixes)
      - record: steadfence:live_pairs
        expr: sum by (job_name) (flink_taskmanager_job_task_operator_steadfence_live_pairs)
      # Every subtask knows every fence.
      - record: steadfence:accuracy_limited_fences
        expr: max by (job_name) (flink_taskmanager_job_task_operator_steadfence_accuracy_limited_fences)
      - record: steadfence:confirmation_delay_seconds:p95
        expr: |
          histogram_quantile(0.95, sum by (job_name, le) (
            rate(flink_taskmanager_job_task_operator_steadfence_le_confirmation_delay_seconds_bucket[15m])))
      - record: steadfence:reorder_hold_seconds:p95
        expr: |
          histogram_quantile(0.95, sum by (job_name, le) (
            rate(flink_taskmanager_job_task_operator_steadfence_le_reorder_hold_seconds_bucket[15m])))
      - record: steadfence:pipeline_latency_seconds:p99
        expr: |
          histogram_quantile(0.99, sum by (job_name, le) (
            rate(flink_taskmanager_job_task_operator_steadfence_le_pipeline_latency_seconds_bucket[5m])))
      - record: steadfence:transitions_per_device_hour:p99
        expr: |
          histogram_quantile(0.99, sum by (job_name, le) (
            rate(flink_taskmanager_job_task_operator_steadfence_le_transitions_per_device_hour_bucket[2h])))
      - record: steadfence:watermark_lag_seconds
        expr: |
          time() - min by (job_name) (
            flink_taskmanager_job_task_operator_currentOutputWatermark{operator_name=~"track.*"}) / 1000
      - record: steadfence:dropouts:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_dropouts[5m]))
      - record: steadfence:synthetic_fixes:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_synthetic_fixes[5m]))
      - record: steadfence:dead_letters:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_dead_letters[5m]))
      - record: steadfence:provisional_events:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_provisional_events[5m]))
      - record: steadfence:moving_devices
        expr: sum by (job_name) (flink_taskmanager_job_task_operator_steadfence_moving_devices)
      - record: steadfence:devices_in_fallback
        expr: sum by (job_name) (flink_taskmanager_job_task_operator_steadfence_devices_in_fallback)
      - record: steadfence:devices_recently_lost
        expr: sum by (job_name) (flink_taskmanager_job_task_operator_steadfence_devices_recently_lost)
      - record: steadfence:breaker_open
        expr: max by (job_name) (flink_taskmanager_job_task_operator_steadfence_breaker_open)
      - record: steadfence:dropouts_per_moving_hour
        expr: 3600 * steadfence:dropouts:rate5m / (avg_over_time(steadfence:moving_devices[5m]) > 0)
      - record: steadfence:corrections:increase1h
        expr: |
          sum by (job_name, outcome) (
            increase(flink_taskmanager_job_task_operator_steadfence_outcome_corrections[1h]))
      - record: steadfence:interpolation_latency_seconds:p95
        expr: |
          histogram_quantile(0.95, sum by (job_name, le) (
            rate(flink_taskmanager_job_task_operator_steadfence_le_interpolation_latency_seconds_bucket[5m])))
      - record: steadfence:recovery_drift_meters:p50
        expr: |
          histogram_quantile(0.5, sum by (job_name, le) (
            rate(flink_taskmanager_job_task_operator_steadfence_le_recovery_drift_meters_bucket[1h])))
      - record: steadfence:alerts_sent:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_alerts_sent[5m]))
      - record: steadfence:alerts_held_back:rate5m
        expr: sum by (job_name) (rate(flink_taskmanager_job_task_operator_steadfence_alerts_held_back[5m]))
      - record: steadfence:alerts_per_pair_hour:p95
        expr: |
          histogram_quantile(0.95, sum by (job_name, le) (
            rate(flink_taskmanager_job_task_operator_steadfence_le_alerts_per_pair_hour_bucket[1h])))

  - name: steadfence-alerts
    rules:
      - alert: SteadfenceJobMissing
        expr: absent(flink_taskmanager_job_task_operator_steadfence_devices)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No TaskManager is running the job.
          runbook: docs/guides/runbook.md#the-job-is-missing
      - alert: SteadfenceRestarting
        expr: increase(flink_jobmanager_job_numRestarts[15m]) > 2
        labels: {severity: page}
        annotations:
          summary: The job keeps restarting.
          runbook: docs/guides/runbook.md#restarts
      # The longest checkpoint interval is 5 minutes, and Kafka aborts uncommitted output after 15.
      - alert: SteadfenceCheckpointsFailing
        expr: |
          increase(flink_jobmanager_job_numberOfFailedCheckpoints[15m]) > 2
          or changes(flink_jobmanager_job_numberOfCompletedCheckpoints[6m]) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Checkpoints fail or do not complete, so output is not committed.
          runbook: docs/guides/runbook.md#failed-checkpoints
      - alert: SteadfenceWatermarkStuck
        expr: steadfence:watermark_lag_seconds > 60
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Event time is over a minute behind the clock.
          runbook: docs/guides/runbook.md#a-stuck-watermark
      - alert: SteadfenceClockAhead
        expr: steadfence:stamps_ahead_seconds > 10 or -steadfence:watermark_lag_seconds > 10
        labels: {severity: page}
        annotations:
          summary: Input is stamped ahead of the clock, so a broker's clock is wrong, or was.
          runbook: docs/guides/runbook.md#a-clock-that-is-ahead
      - alert: SteadfenceLatencyHigh
        expr: steadfence:pipeline_latency_seconds:p99 > 2.5
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: Events leave the job over 2.5 s after they are due.
          runbook: docs/guides/runbook.md#high-latency
      - alert: SteadfenceConfirmationSlow
        expr: steadfence:confirmation_delay_seconds:p95 > 120
        for: 30m
        labels: {severity: warn}
        annotations:
          summary: Crossings take over two minutes to confirm.
          runbook: docs/guides/runbook.md#slow-confirmation
      - alert: SteadfenceFlapping
        expr: steadfence:transitions_per_device_hour:p99 > 50
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: Over 1% of devices enter or exit more than 50 times an hour.
          runbook: docs/guides/runbook.md#flapping
      # Each of a person's devices counts, so a few for one arrival are usual.
      - alert: SteadfenceAlertsFlapping
        expr: steadfence:alerts_per_pair_hour:p95 > 10
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: Over 5% of would-be alerts come after ten or more of the same within the hour.
          runbook: docs/guides/runbook.md#flapping-alerts
      - alert: SteadfenceHeldFixesGrowing
        expr: |
          steadfence:held_fixes > 20 * steadfence:devices
          and deriv(steadfence:held_fixes[10m]) > 0
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: Fixes arrive faster than they are released.
          runbook: docs/guides/runbook.md#held-fixes-growing
      - alert: SteadfenceFixesRejected
        expr: |
          sum by (job_name) (steadfence:rejected:rate5m{operator_name!="config"})
          > 0.01 * steadfence:fixes_used:rate5m
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: More than one fix is rejected for each hundred used.
          runbook: docs/guides/runbook.md#rejects
      # A reason's counter is born at 1, which increase() does not see.
      - alert: SteadfenceConfigRejected
        expr: |
          sum by (job_name) (
            increase(flink_taskmanager_job_task_operator_steadfence_reason_rejected{operator_name="config"}[15m]) > 0
            or (
              flink_taskmanager_job_task_operator_steadfence_reason_rejected{operator_name="config"}
              unless flink_taskmanager_job_task_operator_steadfence_reason_rejected{operator_name="config"} offset 15m))
        labels: {severity: warn}
        annotations:
          summary: A config record was rejected, so an edit is not in force.
          runbook: docs/guides/runbook.md#rejects
      - alert: SteadfenceInternalError
        expr: |
          sum by (job_name) (
            increase(flink_taskmanager_job_task_operator_steadfence_reason_rejected{reason="internal_error"}[1h]) > 0
            or (
              flink_taskmanager_job_task_operator_steadfence_reason_rejected{reason="internal_error"} > 0
              unless flink_taskmanager_job_task_operator_steadfence_reason_rejected{reason="internal_error"} offset 1h))
        labels: {severity: page}
        annotations:
          summary: A fault in the job's logic has set a record aside.
          runbook: docs/guides/runbook.md#an-internal-error
      - alert: SteadfenceBreakerOpen
        expr: steadfence:breaker_open > 0
        labels: {severity: warn}
        annotations:
          summary: The breaker is open, so estimates trigger no events.
          runbook: docs/guides/runbook.md#the-breaker-is-open
      # The defaults of [watch]. Change them together.
      - alert: SteadfenceOutageUnguarded
        expr: |
          steadfence:devices_in_fallback > 0.3 * (steadfence:moving_devices >= 20)
          and steadfence:breaker_open == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: Over 30% of the moving devices are in fallback, and the breaker has not opened.
          runbook: docs/guides/runbook.md#an-outage-with-the-breaker-closed
      - alert: SteadfenceDropoutsFrequent
        expr: steadfence:dropouts_per_moving_hour > 20
        for: 30m
        labels: {severity: warn}
        annotations:
          summary: A moving device drops out more than 20 times an hour.
          runbook: docs/guides/runbook.md#frequent-dropouts
      - alert: SteadfenceInterpolationSlow
        expr: steadfence:interpolation_latency_seconds:p95 > 2.5
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: Synthetic fixes leave the job over 2.5 s after they are due.
          runbook: docs/guides/runbook.md#slow-estimates
      - alert: SteadfenceRecoveryDriftHigh
        expr: steadfence:recovery_drift_meters:p50 > 200
        for: 30m
        labels: {severity: warn}
        annotations:
          summary: Half of the estimates end over 200 m from the device.
          runbook: docs/guides/runbook.md#wrong-estimates
      - alert: SteadfenceCorrectionsHigh
        expr: |
          sum by (job_name) (steadfence:corrections:increase1h{outcome="corrected"})
          > 0.25 * (sum by (job_name) (steadfence:corrections:increase1h) >= 20)
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: Over a quarter of the events that were reviewed in the last hour were retracted.
          runbook: docs/guides/runbook.md#wrong-estimates
