version: 1
network: sample
nodes:
  hq:
    address: 127.0.0.1:7400
    http: 127.0.0.1:7480
    queues:
      ledger: { order: strict, gap_timeout: 30d }
      hasty: { order: strict, gap_timeout: 10ms }
      typed: { accept: { content_type: application/json } }
  shop:
    address: 127.0.0.1:7410
    queues:
      stock: { keep_at_origin: 7d }
links:
  - { from: shop, to: hq }
topics:
  "prices.*": { keep: latest }
access:
  nodes:
    hq: { send: ["**"], publish: ["**"], subscribe: ["**"], bind: ["**"] }
    # With no right to answers@hq, it can answer there only on a pass.
    shop: { send: [sales@hq, ledger@hq, hasty@hq], subscribe: ["**"] }
  clients:
    ops: { admin: true }
