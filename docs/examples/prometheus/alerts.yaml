# Alert rules to start from. They expect the job to be called hopmq. See docs/metrics.md.
groups:
  - name: hopmq
    rules:
      - alert: HopmqNodeDown
        expr: up{job="hopmq"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot use its store"

      - alert: HopmqLinkDown
        expr: hopmq_link_state{state=~"down|stalled"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The link from {{ $labels.instance }} to {{ $labels.peer }} is {{ $labels.state }}"

      - alert: HopmqMessagesWait
        expr: >
          hopmq_queue_oldest_age_seconds{queue!~"dead-letters|invalid-messages"} > 900
          and hopmq_queue_messages > hopmq_queue_not_due_messages
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "A message has waited in {{ $labels.queue }} for {{ $value | humanizeDuration }}"

      - alert: HopmqQueueUnread
        expr: >
          hopmq_queue_messages{kind="local", queue!~"dead-letters|invalid-messages"} > hopmq_queue_not_due_messages
          and hopmq_queue_consumers == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Nobody reads {{ $labels.queue }}"

      - alert: HopmqQueueNearlyFull
        expr: hopmq_queue_messages / hopmq_queue_max_messages > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} is at {{ $value | humanizePercentage }} of its max_depth"

      - alert: HopmqDeadLetters
        expr: hopmq_queue_messages{queue=~"dead-letters|invalid-messages"} > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} at {{ $labels.instance }} holds {{ $value }}"

      - alert: HopmqDiskFilling
        expr: hopmq_store_held_bytes / hopmq_store_capacity_bytes > 0.8
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      - alert: HopmqStoreDamaged
        expr: time() - (hopmq_store_damage_timestamp_seconds > 0) < 86400
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has found damage in its store"

      - alert: HopmqCertificateExpiring
        expr: hopmq_certificate_validity_seconds < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}"

      - alert: HopmqTopologiesDiffer
        # With "routing: auto" they are meant to, so leave this one out.
        expr: count by (network) (count by (network, topology) (hopmq_node_info)) > 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The nodes of {{ $labels.network }} run {{ $value }} different topologies"
