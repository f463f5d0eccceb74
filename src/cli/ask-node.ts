import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { systemClock } from "../model/clock.js";
import { DEFAULT_ENDPOINT, parseEndpoints } from "../model/endpoint.js";
import { grpcNetwork } from "../transport/grpc-network.js";
import { call } from "../transport/unary.js";
import { findNode, PATIENCE_MS } from "./find-node.js";
import type { GlobalOptions } from "./options.js";

/** Makes one administrative call to the node that `--node` names. */
export async function askNode<In extends DescMessage, Out extends DescMessage>(
  options: GlobalOptions,
  method: DescMethodUnary<In, Out>,
  request: MessageInitShape<In>,
  timeoutMs = PATIENCE_MS,
): Promise<MessageShape<Out>> {
  const [endpoint = DEFAULT_ENDPOINT] = parseEndpoints(await findNode(options));
  return call({ network: grpcNetwork, clock: systemClock, endpoint, timeoutMs }, method, request);
}
