import { systemClock } from "../model/clock.js";
import type { Log } from "../model/log.js";
import { dialGrpc } from "./grpc-dial.js";
import { listenGrpc } from "./grpc-listen.js";
import type { Network } from "./network.js";
import type { Credentials } from "./tls/credentials.js";
import type { DialSecurity } from "./tls/handshake.js";
import { expiryWarner, watchOwnCertificate } from "./tls/node-credentials.js";
import type { Certified } from "./tls/peer.js";

/** The real network: standard gRPC over HTTP/2, in plain text. */
export const grpcNetwork: Network = { dial: dialGrpc, listen: listenGrpc };

/** The real network as a client uses it. */
export function clientNetwork(security: DialSecurity | undefined): Network {
  return { ...grpcNetwork, dial: (endpoint, method) => dialGrpc(endpoint, method, security) };
}

/** The real network as a node uses it. With `credentials` it speaks only TLS. */
export function nodeNetwork(credentials: Credentials | undefined, log: Log): Network {
  if (!credentials)
    return { ...grpcNetwork, listen: (endpoint, doors) => listenGrpc(endpoint, doors, { log }) };
  const warn = expiryWarner(systemClock, log);
  const met = ({ chain }: Certified): void => warn(chain[0]);
  return {
    // A link compares the name itself, with the Hello and the topology.
    dial: (endpoint, method) => dialGrpc(endpoint, method, { credentials, nodes: "any", met }),
    async listen(endpoint, doors) {
      // A standby may have waited for months.
      await credentials.refresh();
      const listener = await listenGrpc(endpoint, doors, { credentials, met, log });
      const stopWatching = watchOwnCertificate(credentials, systemClock, log);
      return {
        endpoint: listener.endpoint,
        close() {
          stopWatching();
          return listener.close();
        },
      };
    },
  };
}
