import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { badArgument } from "../../client/arguments.js";
import { Message } from "../../client/message.js";
import { Settlement, SimpleService } from "../../gen/hopmq/v1/simple_pb.js";
import type { ReceivedMessageSchema } from "../../gen/hopmq/v1/simple_pb.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_INLINE_BYTES } from "../../model/limits.js";
import type { ReportEvent } from "../../model/report.js";
import { formatSize } from "../../model/units.js";
import type { Node } from "../../node/node.js";
import type { Door } from "../../transport/network.js";
import { unaryDoor } from "../../transport/unary.js";
import { ANY_CALLER, letIn } from "../rule.js";
import type { Visit } from "../rule.js";
import type { Gateway } from "./gateway.js";
import type { Verdict } from "./receipts.js";

const VERDICTS: Partial<Record<Settlement, Verdict["kind"]>> = {
  [Settlement.ACK]: "ack",
  [Settlement.RETRY]: "retry",
  [Settlement.DEAD_LETTER]: "dead-letter",
  [Settlement.INVALID]: "invalid",
};

export function simpleDoors(node: Node, gateway: Gateway): Door[] {
  const { method } = SimpleService;
  const door = <In extends DescMessage, Out extends DescMessage>(
    unary: DescMethodUnary<In, Out>,
    answer: (visit: Visit, request: MessageShape<In>, gone: AbortSignal) => Promise<MessageInitShape<Out>>,
  ): Door =>
    unaryDoor(unary, async (request, { party, remote }, gone) => {
      if (node.interlude) await node.interlude;
      // The doors behind the gateway judge each address and queue.
      letIn(node.run, { party, remote }, ANY_CALLER, request);
      return answer({ party, remote }, request, gone);
    });

  return [
    door(method.sendMessage, (visit, { address, body, precedence, report, ...options }) =>
      gateway.send(visit, address, body, {
        ...given(options),
        priority: precedence.value,
        report: report as ReportEvent[],
      }),
    ),
    door(method.requestReply, async (visit, { address, body, precedence, ...options }) => ({
      reply: writeMessage(
        await gateway.request(visit, address, body, { ...given(options), priority: precedence.value }),
      ),
    })),
    door(method.receiveMessage, async (visit, { queue, wait, where }, signal) => {
      const lent = await gateway.receive(visit, queue, { ...given({ wait, where }), signal });
      if (!lent) return {};
      const { message, receipt } = lent;
      if (message.large) await gateway.settle(visit, receipt, { kind: "retry", why: tooLarge(message) });
      return { message: writeMessage(message), receipt };
    }),
    door(method.settleMessage, async (visit, { receipt, settlement, why, delay }) => {
      const kind = VERDICTS[settlement];
      if (!kind)
        throw badArgument("Say what becomes of the message: set settlement, such as to SETTLEMENT_ACK.");
      await gateway.settle(visit, receipt, { kind, ...given({ why, delay }) });
      return {};
    }),
    door(method.extendLease, async (visit, { receipt, duration }) => {
      await gateway.extend(visit, receipt, duration || undefined);
      return {};
    }),
  ];
}

/** In protobuf, text that was not given is empty. The library's own fields begin with `$`. */
function given<Fields extends object>(fields: Fields): Partial<Fields> {
  return Object.fromEntries(
    Object.entries(fields).filter(([name, value]) => value !== "" && !name.startsWith("$")),
  ) as Partial<Fields>;
}

function writeMessage(message: Message): MessageInitShape<typeof ReceivedMessageSchema> {
  if (message.large) throw tooLarge(message);
  const { path, ...fields } = Message.fieldsOf(message);
  return { ...fields, path: [...path], body: message.body };
}

function tooLarge({ id, size }: Message): HopmqError {
  const fault = `${id} has ${formatSize(size)}, and one call carries at most ${formatSize(MAX_INLINE_BYTES)}`;
  return new HopmqError("TOO_LARGE", `${fault}. Receive it over HTTP, or with the library.`);
}
