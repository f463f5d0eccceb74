import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { encode } from "../model/encode.js";
import { HopmqError } from "../model/errors.js";
import { MAX_ADMIN_CALLS } from "../model/limits.js";
import { quote } from "../model/text.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import type { Door } from "../transport/network.js";
import { decodeFrame } from "../transport/stream.js";
import { methodName, unaryDoor } from "../transport/unary.js";
import { letIn } from "./rule.js";
import type { Rule, Visit } from "./rule.js";

export interface AdminDoor {
  /** Makes a door that answers from the node's run, to those who meet its rule. Other nodes can call it too: see `askAt`. */
  <In extends DescMessage, Out extends DescMessage>(
    method: DescMethodUnary<In, Out>,
    rule: Rule<MessageShape<In>>,
    answer: (
      run: Run,
      request: MessageShape<In>,
      caller: Caller,
    ) => MessageInitShape<Out> | Promise<MessageInitShape<Out>>,
  ): Door;
  /** Has one of those doors answer a request that came some other way than by gRPC. */
  answer(visit: Visit, method: string, request: Uint8Array): Promise<Uint8Array>;
}

/** The doors that it makes share one limit on calls. */
export function adminDoorOf(node: Node): AdminDoor {
  const byName = new Map<string, (visit: Visit, request: Uint8Array) => Promise<Uint8Array>>();
  let calls = 0;
  const door: AdminDoor = (method, rule, answer) => {
    const respond = async (
      request: MessageShape<typeof method.input>,
      visit: Visit,
    ): Promise<MessageInitShape<typeof method.output>> => {
      if (node.interlude) await node.interlude;
      const { run } = node;
      const caller = letIn(run, visit, rule, request);
      if (calls === MAX_ADMIN_CALLS) {
        const busy = `${run.plan.node} is answering ${MAX_ADMIN_CALLS} calls of operators`;
        throw new HopmqError("LIMIT_REACHED", `${busy}. Try again in a moment.`);
      }
      calls++;
      return during(run, async () => answer(run, request, caller)).finally(() => calls--);
    };
    byName.set(methodName(method), async (visit, request) =>
      encode(method.output, await respond(decodeFrame(method.input, request), visit)),
    );
    return unaryDoor(method, respond);
  };
  door.answer = async (visit, method, request) => {
    const respond = byName.get(method);
    if (respond) return respond(visit, request);
    const cause = `${node.run.plan.node} has no call ${quote(method)} that the links can carry`;
    throw new HopmqError("NOT_FOUND", `${cause}. It may be running an older release.`);
  };
  return door;
}

/** What waits on a run that has ended would wait for ever. */
function during<Result>(run: Run, work: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const forget = run.scope.onEnd(({ message }) => reject(new HopmqError("UNREACHABLE", message)));
    work().then(resolve, reject).finally(forget);
  });
}
