import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { systemClock } from "../model/clock.js";
import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import { call } from "../transport/unary.js";
import { findNode, PATIENCE_MS } from "./find-node.js";
import type { FoundNode } from "./find-node.js";
import type { GlobalOptions } from "./options.js";

/** Makes one administrative call to the node that `--node` names, or to one that was found before. */
export async function askNode<In extends DescMessage, Out extends DescMessage>(
  target: GlobalOptions | FoundNode,
  method: DescMethodUnary<In, Out>,
  request: MessageInitShape<In>,
  timeoutMs = PATIENCE_MS,
): Promise<MessageShape<Out>> {
  const { network, endpoints } = "endpoints" in target ? target : await findNode(target);
  const [endpoint = DEFAULT_ENDPOINT] = endpoints;
  return call({ network, clock: systemClock, endpoint, timeoutMs }, method, request);
}
