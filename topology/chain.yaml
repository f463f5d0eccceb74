# yaml-language-server: $schema=schema.json
# Three sites in a chain. mq1 and mq3 reach each other through mq2.
network: demo
nodes:
  mq1: { address: 127.0.0.1:7400 }
  mq2: { address: 127.0.0.1:7410 }
  mq3: { address: 127.0.0.1:7420 }
links:
  - { from: mq1, to: mq2 } # mq1 dials; messages flow both ways
  - { from: mq2, to: mq3 }
