/** What `hopmq init` writes. */
export const STARTER_TOPOLOGY = `# A hopmq network of three sites in a chain: mq1 - mq2 - mq3.
# Every site runs from this same file.
#
#   hopmq topology check                  look for mistakes
#   hopmq up                              run all three on this machine
#   hopmq -n mq1 send orders@mq3 hello    send through mq2
#   hopmq -n mq3 receive orders

network: demo

# To listen beyond 127.0.0.1, run "hopmq cert init" and turn on TLS.
# tls: { dir: certs }

# Settings for every node.
# defaults: { max_disk: 5GiB }

nodes:
  mq1:
    address: 127.0.0.1:7400 # where neighbours and clients dial
    # http: 127.0.0.1:7480 # then: curl -d hello http://127.0.0.1:7480/v1/send/orders@mq3
  mq2:
    address: 127.0.0.1:7410
  mq3:
    address: 127.0.0.1:7420
    # A queue is made when it is first used. Declare one to give it limits or subscriptions.
    # queues:
    #   orders: { max_depth: 100000, when_full: hold }
    #   prices: { subscribe: "prices.*" } # then: hopmq -n mq1 publish prices.eu 2.40

# "from" dials "to", and messages flow both ways. A node that only dials needs no address.
links:
  - { from: mq1, to: mq2 }
  - { from: mq2, to: mq3 }

# A message for list:everyone goes to each of these addresses.
# lists: { everyone: ["notices@*"] }
`;
