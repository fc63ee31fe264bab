groups:
  - name: tandem
    rules:
      - alert: TandemDivergence
        expr: increase(tandem_divergences_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The replicas at {{ $labels.instance }} have diverged. Read the divergence event.

      - alert: TandemAttack
        expr: increase(tandem_divergences_by_assessment_total{assessment="attack"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The service at {{ $labels.instance }} was attacked. The event names the suspects.

      - alert: TandemContainsOften
        expr: increase(tandem_containments_total[10m]) >= 10
        labels: {severity: critical}
        annotations:
          summary: Workers at {{ $labels.instance }} keep diverging. Consider `ban`.

      - alert: TandemClientBanned
        expr: increase(tandem_bans_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A client of {{ $labels.instance }} is banned. If it is a proxy, use `tandem ctl unban`.

      - alert: TandemUnprotected
        expr: tandem_replicas == 1 and tandem_replicas_configured > 1
        labels: {severity: critical}
        annotations:
          summary: Nothing is compared at {{ $labels.instance }} any more. Restart it.

      # Without `restart`, tandem exits at a divergence, so this is the alert for that too.
      - alert: TandemDown
        expr: up{job="tandem"} == 0 or tandem_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The service at {{ $labels.instance }} is not running, or not protected.

      - alert: TandemRestartsOften
        expr: increase(tandem_restarts_total[1h]) >= 3
        labels: {severity: critical}
        annotations:
          summary: Someone may be guessing addresses at {{ $labels.instance }}.

      - alert: TandemReplicasLost
        expr: tandem_replicas < tandem_replicas_configured and tandem_replicas > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value }} replicas are left at {{ $labels.instance }}. Restart it.

      - alert: TandemFollowerLags
        expr: tandem_follower_lag_seconds > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} at {{ $labels.instance }} is short of CPU time.

      - alert: TandemObserverFinding
        expr: increase(tandem_events_total{event="observer"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An observer at {{ $labels.instance }} has something to report.

      - alert: TandemCallsRefused
        expr: increase(tandem_events_total{event=~"denied|unsupported"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: The program at {{ $labels.instance }} has made a new {{ $labels.event }} call.

      - alert: TandemEventsLost
        expr: increase(tandem_events_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Events at {{ $labels.instance }} are lost to a full disk or a stuck reader.

      - alert: TandemShortOfDescriptors
        expr: tandem_monitor_open_fds / tandem_monitor_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The monitor at {{ $labels.instance }} is running out of descriptors.
