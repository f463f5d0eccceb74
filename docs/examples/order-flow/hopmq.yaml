network: order-flow
nodes:
  shop: { address: 127.0.0.1:7400 }
  hq: { address: 127.0.0.1:7410 }
  warehouse: { address: 127.0.0.1:7420 }
links:
  - { from: shop, to: hq }
  - { from: warehouse, to: hq }
