# For `promtool test rules`. The node "bad" has every trouble, and "good" comes close to each.
rule_files: [../../docs/examples/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="hopmq", instance="bad"}', values: 0x40 }
      - { series: 'up{job="hopmq", instance="good"}', values: 1x40 }
      - { series: 'hopmq_link_state{instance="bad", state="down"}', values: 1x40 }
      - { series: 'hopmq_link_state{instance="good", state="down"}', values: 0x40 }
      - { series: 'hopmq_link_state{instance="good", state="paused"}', values: 1x40 }
      - { series: 'hopmq_queue_messages{instance="bad", queue="a", kind="local"}', values: 95x40 }
      - { series: 'hopmq_queue_messages{instance="good", queue="a", kind="local"}', values: 85x40 }
      - { series: 'hopmq_queue_not_due_messages{instance="bad", queue="a", kind="local"}', values: 0x40 }
      - { series: 'hopmq_queue_not_due_messages{instance="good", queue="a", kind="local"}', values: 85x40 }
      - { series: 'hopmq_queue_max_messages{instance="bad", queue="a", kind="local"}', values: 100x40 }
      - { series: 'hopmq_queue_max_messages{instance="good", queue="a", kind="local"}', values: 100x40 }
      - { series: 'hopmq_queue_consumers{instance="bad", queue="a", kind="local"}', values: 0x40 }
      - { series: 'hopmq_queue_consumers{instance="good", queue="a", kind="local"}', values: 0x40 }
      - { series: 'hopmq_queue_oldest_age_seconds{instance="bad", queue="a", kind="local"}', values: 0+60x40 }
      - {
          series: 'hopmq_queue_oldest_age_seconds{instance="good", queue="a", kind="local"}',
          values: 0+60x40,
        }
      - { series: 'hopmq_queue_messages{instance="bad", queue="dead-letters", kind="local"}', values: 1x40 }
      - { series: 'hopmq_queue_messages{instance="good", queue="dead-letters", kind="local"}', values: 0x40 }
      - { series: 'hopmq_store_held_bytes{instance="bad"}', values: 85x40 }
      - { series: 'hopmq_store_held_bytes{instance="good"}', values: 75x40 }
      - { series: 'hopmq_store_capacity_bytes{instance="bad"}', values: 100x40 }
      - { series: 'hopmq_store_capacity_bytes{instance="good"}', values: 100x40 }
      - { series: 'hopmq_store_damage_timestamp_seconds{instance="bad"}', values: 60x40 }
      - { series: 'hopmq_store_damage_timestamp_seconds{instance="good"}', values: 0x40 }
      - { series: 'hopmq_certificate_validity_seconds{instance="bad"}', values: 2000000x40 }
      - { series: 'hopmq_certificate_validity_seconds{instance="good"}', values: 3000000x40 }
      - { series: 'hopmq_node_info{network="mixed", node="a", topology="1"}', values: 1x40 }
      - { series: 'hopmq_node_info{network="mixed", node="b", topology="2"}', values: 1x40 }
      - { series: 'hopmq_node_info{network="even", node="a", topology="1"}', values: 1x40 }
      - { series: 'hopmq_node_info{network="even", node="b", topology="1"}', values: 1x40 }
    promql_expr_test:
      - expr: count by (instance, network) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{instance="bad"}', value: 9 }
          - { labels: '{network="mixed"}', value: 1 }
