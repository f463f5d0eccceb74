import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { HopmqError } from "../model/errors.js";
import { MAX_ADMIN_CALLS } from "../model/limits.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import type { Door } from "../transport/network.js";
import { unaryDoor } from "../transport/unary.js";
import { letIn } from "./rule.js";
import type { Rule } from "./rule.js";

/** Makes a door that answers from the node's run, to those who meet its rule. */
export type AdminDoor = <In extends DescMessage, Out extends DescMessage>(
  method: DescMethodUnary<In, Out>,
  rule: Rule<MessageShape<In>>,
  answer: (run: Run, request: MessageShape<In>, caller: Caller) => MessageInitShape<Out> | Promise<MessageInitShape<Out>>,
) => Door;

/** The doors that it makes share one limit on calls. */
export function adminDoorOf(node: Node): AdminDoor {
  let calls = 0;
  return (method, rule, answer) =>
    unaryDoor(method, async (request, pipe) => {
      const { run } = node;
      const caller = letIn(run, pipe, rule, request);
      if (calls === MAX_ADMIN_CALLS) {
        const busy = `${run.plan.node} is answering ${MAX_ADMIN_CALLS} calls of operators`;
        throw new HopmqError("LIMIT_REACHED", `${busy}. Try again in a moment.`);
      }
      calls++;
      return during(run, async () => answer(run, request, caller)).finally(() => calls--);
    });
}

/** What waits on a run that has ended would wait for ever. */
function during<Result>(run: Run, work: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const forget = run.scope.onEnd(({ message }) => reject(new HopmqError("UNREACHABLE", message)));
    work().then(resolve, reject).finally(forget);
  });
}
