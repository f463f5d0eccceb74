network: orders
nodes:
  shop: { address: 127.0.0.1:7400 }
  hq: { address: 127.0.0.1:7410 }
links:
  - { from: shop, to: hq }
