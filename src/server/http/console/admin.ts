import { isUtf8 } from "node:buffer";
import { fromJsonString } from "@bufbuild/protobuf";
import type { DescMessage, DescMethodUnary, MessageShape } from "@bufbuild/protobuf";
import { readDelivery } from "../../../client/read-delivery.js";
import type { MessageView } from "../../../client/message-view.js";
import { AdminService, PeekCursorSchema } from "../../../gen/hopmq/v1/admin_pb.js";
import type { PeekQueueResponse } from "../../../gen/hopmq/v1/admin_pb.js";
import { CleaningService } from "../../../gen/hopmq/v1/cleaning_pb.js";
import { ErrandService } from "../../../gen/hopmq/v1/errand_pb.js";
import { StatusService } from "../../../gen/hopmq/v1/status_pb.js";
import { encode } from "../../../model/encode.js";
import { HopmqError, messageOf } from "../../../model/errors.js";
import { printable, quote } from "../../../model/text.js";
import { decodeFrame } from "../../../transport/stream.js";
import { methodName } from "../../../transport/unary.js";
import type { Call } from "../call.js";
import { jsonTextOf } from "../json-text.js";
import { MAX_HTTP_ADMIN_BYTES, MAX_HTTP_PEEKED_BYTES } from "../limits.js";
import { json } from "../reply.js";
import type { Reply } from "../reply.js";
import { plain } from "./plain.js";

type Answer = (call: Call, node: string) => Promise<object>;

/** By name, the doors that can be called with JSON. Each still judges the caller by its own rule. */
const ADMIN_CALLS: ReadonlyMap<string, Answer> = new Map([
  offer(StatusService.method.getStatus),
  offer(AdminService.method.listQueues),
  offer(AdminService.method.getQueue),
  offer(AdminService.method.peekQueue, describePeek),
  offer(CleaningService.method.moveMessages),
]);

export async function callAdmin(call: Call): Promise<Reply> {
  const { at = call.run.plan.node } = call.options("at");
  const answer = ADMIN_CALLS.get(call.param("call"));
  if (answer) return json(await answer(call, at));
  const remedy = `Use one of ${[...ADMIN_CALLS.keys()].join(", ")}.`;
  throw new HopmqError("NOT_FOUND", `There is no call ${quote(call.param("call"))}. ${remedy}`);
}

function offer<In extends DescMessage, Out extends DescMessage>(
  method: DescMethodUnary<In, Out>,
  describe = (response: MessageShape<Out>): object => plain(method.output, response),
): [name: string, Answer] {
  const answer: Answer = async (call, node) => {
    const request = encode(method.input, await readRequest(call, method.input));
    const { response } = await call.ask(ErrandService.method.callAt, {
      node,
      method: methodName(method),
      request,
    });
    return describe(decodeFrame(method.output, response));
  };
  return [method.name, answer];
}

async function readRequest<In extends DescMessage>(call: Call, schema: In): Promise<MessageShape<In>> {
  const body = await call.body.whole(MAX_HTTP_ADMIN_BYTES);
  const text = body.length === 0 ? "{}" : jsonTextOf(body);
  try {
    return fromJsonString(schema, text);
  } catch (error) {
    const remedy = `Its fields are ${schema.fields.map(({ jsonName }) => jsonName).join(", ") || "none"}.`;
    throw new HopmqError(
      "BAD_ARGUMENT",
      `The body is no ${schema.name}: ${printable(messageOf(error).slice(0, 300))}. ${remedy}`,
    );
  }
}

function describePeek({ deliveries, cursor }: PeekQueueResponse): object {
  return {
    messages: deliveries.flatMap(readDelivery).map(describeMessage),
    cursor: cursor && plain(PeekCursorSchema, cursor),
  };
}

function describeMessage(message: MessageView): object {
  const { size, large } = message;
  const isText = !large && isUtf8(message.body);
  // As a stream, the decoder holds back a character that the cut has split.
  const body = isText
    ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(message.body.subarray(0, MAX_HTTP_PEEKED_BYTES), {
        stream: true,
      })
    : undefined;
  return {
    ...message.toJSON(),
    bodyBase64: undefined,
    body,
    size,
    truncated: !isText || size > MAX_HTTP_PEEKED_BYTES,
  };
}
