// The routes that send, receive and settle. They only translate: the gateway does the work.
import { badArgument, checkOptions } from "../../client/arguments.js";
import { Message } from "../../client/message.js";
import type { HalfMessage, PrepareOptions } from "../../client/transactions.js";
import { writeHeaders } from "../../model/http-headers.js";
import { MAX_INLINE_BYTES, MAX_TRANSACTION_BYTES } from "../../model/limits.js";
import type { Decision } from "../../model/transaction.js";
import type { Verdict } from "../simple/receipts.js";
import type { Call } from "./call.js";
import { checkAttributes, isStructured, readEvent, STRUCTURED, writeEvent } from "./cloud-events.js";
import { fromBase64, itemsOf, jsonTextOf, membersOf, valuesOf } from "./json-text.js";
import { optionReader, REQUEST_OPTIONS, SEND_OPTIONS } from "./message-headers.js";
import { json } from "./reply.js";
import type { Reply } from "./reply.js";
import type { Route } from "./route.js";

const readSendOptions = optionReader(SEND_OPTIONS);
const readRequestOptions = optionReader(REQUEST_OPTIONS);

type Options = ReturnType<typeof readSendOptions>;

export async function send(call: Call): Promise<Reply> {
  call.queryOptions();
  const { body, options } = await readMessage(call, readSendOptions(call.request));
  return json(await call.gateway.send(call.visit, call.param("address"), body, options));
}

export async function request(call: Call): Promise<Reply> {
  const written = { ...readRequestOptions(call.request), ...call.queryOptions("timeout") };
  const { body, options } = await readMessage(call, written);
  return writeMessage(call, await call.gateway.request(call.visit, call.param("address"), body, options));
}

export async function receive(call: Call): Promise<Reply> {
  const terms = { ...call.options("wait", "where"), signal: call.signal };
  const lent = await call.gateway.receive(call.visit, call.param("queue"), terms);
  if (!lent) return {};
  const { headers, body } = writeMessage(call, lent.message);
  return { headers: { ...headers, "hopmq-receipt": lent.receipt }, body };
}

export function settle(kind: Verdict["kind"], ...options: ("delay" | "why")[]): Route["answer"] {
  return async (call) => {
    await call.gateway.settle(call.visit, call.param("receipt"), { kind, ...call.options(...options) });
    return {};
  };
}

export async function extend(call: Call): Promise<Reply> {
  await call.gateway.extend(call.visit, call.param("receipt"), call.options("duration").duration);
  return {};
}

export async function prepare(call: Call): Promise<Reply> {
  call.options();
  const members = membersOf(jsonTextOf(await call.body.whole(MAX_TRANSACTION_BYTES)), "The body");
  const messages = itemsOf(members.get("messages") ?? "", '"messages"').map(readHalfMessage);
  members.delete("messages");
  const options = valuesOf(members);
  checkOptions(options, ["producer", "checkAfter"], "prepare");
  return json({ id: await call.gateway.prepare(call.visit, messages, options as PrepareOptions) });
}

export function decide(decision: Decision): Route["answer"] {
  return async (call) => {
    call.options();
    await call.gateway.decide(call.visit, call.param("id"), decision);
    return {};
  };
}

async function readMessage(
  { body, run }: Call,
  written: Options,
): Promise<{ body: unknown; options: Options }> {
  const { maxMessageBytes } = run.plan.settings;
  const event = isStructured(written.contentType) && readEvent(await body.whole(MAX_INLINE_BYTES), written);
  checkAttributes((event ? event.options : written).headers);
  if (event) return event;
  const { size } = body;
  if ((size ?? Infinity) <= MAX_INLINE_BYTES)
    return { body: await body.whole(maxMessageBytes), options: written };
  return { body: Object.assign(body.pieces(maxMessageBytes), { size }), options: written };
}

/** A string is the body itself. Any other value is sent as JSON, just as it was written. */
function readHalfMessage(text: string): HalfMessage {
  const members = membersOf(text, "Each message");
  const { body, bodyBase64, ...rest } = valuesOf(members) as Partial<HalfMessage> & { bodyBase64?: unknown };
  const fields = rest as Omit<HalfMessage, "body">;
  if ((body === undefined) === (bodyBase64 === undefined))
    throw badArgument('Each message needs "body" or "bodyBase64", and not both.');
  if (body === undefined) return { ...fields, body: fromBase64(bodyBase64, '"bodyBase64"') };
  if (typeof body === "string") return { ...fields, body };
  return { contentType: "application/json", ...fields, body: members.get("body") };
}

function writeMessage({ request: { headers: asked } }: Call, message: Message): Reply {
  const headers = writeHeaders(Message.fieldsOf(message));
  if (message.large)
    return { headers: { ...headers, "content-length": message.size }, body: message.stream() };
  const isWanted = asked.accept?.toLowerCase().includes(STRUCTURED);
  if (!isWanted || message.contentType?.startsWith(STRUCTURED)) return { headers, body: message.body };
  const others = Object.entries(headers).filter(([name]) => !name.startsWith("ce-"));
  return {
    headers: { ...Object.fromEntries(others), "content-type": `${STRUCTURED}; charset=utf-8` },
    body: writeEvent(message),
  };
}
