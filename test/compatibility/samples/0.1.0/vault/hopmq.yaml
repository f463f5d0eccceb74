network: sample
tls: { dir: certs }
nodes:
  vault:
    transit: true
    listen: [127.0.0.1:17461, 127.0.0.1:17462, 127.0.0.1:17463, 127.0.0.1:17464]
