# yaml-language-server: $schema=schema.json
# One node: a durable local queue, with nothing to route.
network: single
nodes:
  mq1: { address: 127.0.0.1:7400 }
