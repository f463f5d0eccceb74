import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { ADMIN } from "../access/need.js";
import { encode } from "../model/encode.js";
import type { Run } from "../node/run.js";
import { trusts } from "../routing/transit.js";
import { decodeFrame } from "../transport/stream.js";
import { methodName } from "../transport/unary.js";
import type { AdminDoor } from "./admin-door.js";
import { demandModest } from "./modest-answer.js";

/** Less than a command waits for the node that it has dialled, so that an error names the node that is silent. */
const DEFAULT_WAIT_MS = 8000;

export interface ErrandTarget {
  /** This node's. */
  readonly run: Run;
  /** On whose behalf it is. */
  readonly caller: Caller;
  /** Any node of the network, this one included. */
  readonly node: string;
  /** How long another node may be silent. */
  readonly waitMs?: number | undefined;
}

/**
 * Calls a door of any node over the links. Every door that an `AdminDoor` has made can be called, from within another:
 *
 *     door(method.locate, LOOK, async (run, request, caller) => {
 *       const { queues } = await askAt(door, { run, caller, node: "store-042" }, AdminService.method.listQueues, {});
 *
 * To reach another node the caller has to be an administrator of this one, and the door's rule is then judged over
 * there. Many nodes may be asked at once. It rejects with the door's own error; at once with UNREACHABLE, if a link on
 * the way is down; or with TIMEOUT, after which the call may or may not have been carried out. Nothing is kept for a
 * node that is away, and nothing is tried again.
 */
export async function askAt<In extends DescMessage, Out extends DescMessage>(
  door: AdminDoor,
  target: ErrandTarget,
  method: DescMethodUnary<In, Out>,
  request: MessageInitShape<In>,
): Promise<MessageShape<Out>> {
  const response = await sendErrand(door, target, methodName(method), encode(method.input, request));
  const answer = decodeFrame(method.output, response);
  const { node, run } = target;
  if (node !== run.plan.node && !trusts(run.plan, node)) demandModest(node, answer, response.length);
  return answer;
}

/** The same, for a request that is encoded already. */
export async function sendErrand(
  door: AdminDoor,
  { run, caller, node, waitMs = DEFAULT_WAIT_MS }: ErrandTarget,
  method: string,
  request: Uint8Array,
): Promise<Uint8Array> {
  if (node === run.plan.node) return door.answer(caller, method, request);
  caller.demand([ADMIN]);
  const { identity } = caller.party;
  const client = identity?.kind === "client" ? identity.name : "";
  return run.errands.send(node, { method, request, client }, waitMs);
}
