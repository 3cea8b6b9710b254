# Example Prometheus alerts. docs/operations.md says what to do about each.
groups:
  - name: exactsend
    rules:
      - alert: ExactsendDown
        expr: up{job="exactsend"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: The web server or its database does not answer.}

      - alert: ExactsendWorkerSilent
        expr: max(exactsend_sweep_lag_seconds) > 30
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The worker, beat or the broker is down, so approvals may lapse unsent."}

      - alert: ExactsendQueueSlow
        expr: max(exactsend_queue_age_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations: {summary: Approved actions wait more than a minute to go out.}

      - alert: ExactsendAuditAlarm
        expr: max(exactsend_audit_alarm) == 1
        labels: {severity: page}
        annotations: {summary: "The audit log does not verify, or sending is halted after a restore."}

      - alert: ExactsendCheckpointsLate
        expr: max(exactsend_checkpoint_lag_seconds) > 60
        for: 2m
        labels: {severity: ticket}
        annotations: {summary: Events are not being signed into checkpoints.}

      - alert: ExactsendOutcomeInDoubt
        expr: max by (reason) (exactsend_needs_attention{reason!~"failed|blocked"}) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "An action needs a person: {{ $labels.reason }}."}

      - alert: ExactsendSendsFailing
        expr: max(exactsend_recent_events{name="execution.failed"}) >= 5
        labels: {severity: ticket}
        annotations: {summary: Five or more actions failed in five minutes.}

      - alert: ExactsendDecisionsSlow
        expr: max(exactsend_pending_age_seconds) > 4 * 3600
        labels: {severity: ticket}
        annotations: {summary: A proposal has waited four hours for a decision.}
