import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { AdminService } from "../gen/hopmq/v1/admin_pb.js";
import { ErrandService } from "../gen/hopmq/v1/errand_pb.js";
import { systemClock } from "../model/clock.js";
import { encode } from "../model/encode.js";
import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import { decodeFrame } from "../transport/stream.js";
import { call, methodName } from "../transport/unary.js";
import { findNode, PATIENCE_MS } from "./find-node.js";
import type { FoundNode } from "./find-node.js";
import type { GlobalOptions } from "./options.js";

/** How long an answer from afar may take while it keeps coming. The node that was dialled notices a silence sooner. */
const TRANSFER_MS = 600_000;

/** For a call that may go through every message of a deep queue. */
export const LONG_PATIENCE_MS = 600_000;

/** Makes one administrative call: to the node that `--at` or else `--node` names, or to one that was found before. */
export async function askNode<In extends DescMessage, Out extends DescMessage>(
  target: GlobalOptions | FoundNode,
  method: DescMethodUnary<In, Out>,
  request: MessageInitShape<In>,
  timeoutMs = PATIENCE_MS,
): Promise<MessageShape<Out>> {
  const { network, endpoints } = "endpoints" in target ? target : await findNode(target);
  const [endpoint = DEFAULT_ENDPOINT] = endpoints;
  const dialled = { network, clock: systemClock, endpoint, timeoutMs };
  const node = "endpoints" in target ? undefined : target.at;
  if (node === undefined) return call(dialled, method, request);
  // The long wait is only for a node that is known to answer.
  await call({ ...dialled, timeoutMs: PATIENCE_MS }, AdminService.method.ping, {});
  const errand = {
    node,
    method: methodName(method),
    request: encode(method.input, request),
    waitMs: timeoutMs,
  };
  const { response } = await call(
    { ...dialled, timeoutMs: timeoutMs + TRANSFER_MS },
    ErrandService.method.callAt,
    errand,
  );
  return decodeFrame(method.output, response);
}
