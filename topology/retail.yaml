# yaml-language-server: $schema=schema.json
# A head office, two regions and six stores. The stores have no address: they only
# dial out, as a site behind NAT must, and they carry nobody else's messages.
network: retail

defaults:
  max_disk: 1GiB

nodes:
  hq:
    address: 127.0.0.1:7400
    max_disk: 20GiB
    queues:
      sales: { max_depth: 1000000, when_full: hold } # a sale is never dropped
      large-refunds:
        subscribe: { topic: "refunds.*", where: "body.total > 500" }
  north: { address: 127.0.0.1:7410 }
  south: { address: 127.0.0.1:7420 }
  "store-{001..006}":
    queues:
      prices:
        subscribe: [prices.all, "prices.{node}"]
        max_depth: 1000
        when_full: drop-oldest
  store-006: { max_disk: 256MiB } # adds to the settings of its range

links:
  - { from: [north, south], to: hq }
  - { from: "store-{001..003}", to: north }
  - { from: "store-{004..005}", to: south }
  - from: store-006 # on a metered mobile line
    to: south
    heartbeat: 30s
    rate: 256KiB/s
    compress: true

topics:
  "prices.*": { keep: latest } # a store that was away for a week gets one price list

lists:
  tills: ["notices@store-*"]

rules:
  returns:
    cases:
      - { where: "body.reason == 'unsafe'", to: [recalls@hq, list:tills] }
    otherwise: returns@hq
