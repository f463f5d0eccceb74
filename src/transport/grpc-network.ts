import { dialGrpc } from "./grpc-dial.js";
import { listenGrpc } from "./grpc-listen.js";
import type { Network } from "./network.js";

/** The real network: standard gRPC over HTTP/2. */
export const grpcNetwork: Network = { dial: dialGrpc, listen: listenGrpc };
