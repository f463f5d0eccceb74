import { checkLifetime, checkOptions } from "../client/arguments.js";
import type { HalfMessage, Message } from "../client/index.js";
import { messageOf } from "../model/errors.js";
import { withCommas } from "../model/text.js";
import { checkAddress, checkAddresses, checkFunctions, invalid } from "./checks.js";
import { addressed, envelopeOf, pack, readReply, unpack, withBody } from "./envelope.js";
import type { Envelope, Packed } from "./envelope.js";
import { MAX_GROUP_ITEMS } from "./limits.js";
import { checkParts } from "./split.js";
import { stateful } from "./step.js";
import type { Event, Given, Step, Transition } from "./step.js";

export interface ReplyOptions<Reply> {
  /** What has been gathered goes on after this long, and the requests expire: "30s", or milliseconds. */
  readonly timeout: string | number;
  /** Makes a body of a reply. If it throws, that counts as an error reply. Default: JSON, or else text. */
  readonly read?: (reply: Message) => Reply;
}

/** What became of one request. It has a `reply`, or else an `error`. */
export type Outcome<Reply> =
  | { readonly to: string; readonly reply: Reply; readonly error?: undefined }
  | { readonly to: string; readonly reply?: undefined; readonly error: string };

export interface Answered<Body, Reply> {
  readonly body: Body;
  /** One for each request, in their order. */
  readonly outcomes: Outcome<Reply>[];
  /** Whether each has a reply. */
  readonly complete: boolean;
}

type Request = Pick<HalfMessage, "to" | "body">;

interface Round {
  readonly envelope: Envelope<Packed>;
  readonly requests: readonly { readonly to: string; readonly reply?: Packed; readonly error?: string }[];
}

/** A responder passes on nothing of a request but its correlation id, so that has the queue, the index and the key. */
const CORRELATION = /^hopmq\.gather:([^:]+):(\d+):(.+)$/s;

/** Asks each recipient the same, and passes the body on with their replies. */
export function scatterGather<Body, Reply = unknown>(
  recipients: readonly string[] | Given<Body, readonly string[]>,
  options: ReplyOptions<Reply>,
): Step<Body, Answered<Body, Reply>> {
  if (typeof recipients !== "function") checkAddresses(recipients).forEach(checkAddress);
  return gather("scatterGather", options, (envelope) => {
    const addresses = typeof recipients === "function" ? recipients(envelope.body, envelope) : recipients;
    return checkAddresses(addresses).map((to) => addressed(to, envelope));
  });
}

/** Splits a body into parts, asks the address of each part about it, and passes the body on with the replies. */
export function composedProcessor<Body, Reply = unknown>(
  partsOf: Given<Body, readonly Request[]>,
  options: ReplyOptions<Reply>,
): Step<Body, Answered<Body, Reply>> {
  checkFunctions("composedProcessor", { "the parts": partsOf });
  return gather("composedProcessor", options, (envelope) =>
    checkParts(partsOf(envelope.body, envelope)).map(({ to, body }) =>
      addressed(to, withBody(envelope, body)),
    ),
  );
}

function gather<Body, Reply>(
  method: string,
  options: ReplyOptions<Reply>,
  requestsOf: (envelope: Envelope<Body>) => HalfMessage[],
): Step<Body, Answered<Body, Reply>> {
  type Next = Transition<Answered<Body, Reply>, Round>;
  checkOptions(options, ["timeout", "read"], method);
  const { timeout, read: readAnswer = readReply } = options;
  checkFunctions(method, { read: readAnswer });
  const timeoutMs = checkLifetime(timeout, "timeout");

  const ask = (envelope: Envelope<Body>, replyTo: string): Next => {
    const send = requestsOf(envelope).map((request, index) => {
      const correlationId = `hopmq.gather:${replyTo}:${index}:${envelope.id}`;
      return { ...request, replyTo, correlationId, ttl: timeoutMs };
    });
    if (send.length > MAX_GROUP_ITEMS)
      throw invalid(`It needs more than ${withCommas(MAX_GROUP_ITEMS)} requests. Split it first.`);
    const round = {
      envelope: { ...envelope, body: pack(envelope.body) },
      requests: send.map(({ to }) => ({ to })),
    };
    return { ...reviewed<Body, Reply>(round), send, timeoutMs };
  };

  const hearReply = (message: Message, index: number, key: string): Event<Answered<Body, Reply>, Round> => ({
    key,
    apply(round) {
      const request = round?.requests[index];
      // It is too late, or a responder has answered twice.
      if (!round || !request || isAnswered(request)) return { state: round };
      const requests = round.requests.with(index, { ...request, ...answerIn(message, readAnswer) });
      return reviewed({ ...round, requests });
    },
  });

  return stateful<Body, Answered<Body, Reply>, Round>({
    hear(message, read, queue) {
      // What has a reply address is a request, perhaps of another step like this one.
      const [, asker, index, key] =
        (message.replyTo ? null : CORRELATION.exec(message.correlationId ?? "")) ?? [];
      if (key !== undefined && asker === queue) return hearReply(message, Number(index), key);
      const envelope = read();
      return { key: envelope.id, apply: (round) => (round ? { state: round } : ask(envelope, queue)) };
    },
    timeOut: release,
  });
}

function answerIn(
  message: Message,
  read: (reply: Message) => unknown,
): { reply: Packed } | { error: string } {
  if (message.error !== undefined) return { error: message.error };
  try {
    return { reply: pack(envelopeOf(message, read).body) };
  } catch (error) {
    return { error: `The reply could not be read: ${messageOf(error)}` };
  }
}

function isAnswered({ reply, error }: Round["requests"][number]): boolean {
  return (reply ?? error) !== undefined;
}

function reviewed<Body, Reply>(round: Round): Transition<Answered<Body, Reply>, Round> {
  return round.requests.every(isAnswered) ? release(round) : { state: round };
}

function release<Body, Reply>({ envelope, requests }: Round): Transition<Answered<Body, Reply>, Round> {
  const outcomes = requests.map(({ to, reply, error = "No reply came in time." }) =>
    reply ? { to, reply: unpack<Reply>(reply) } : { to, error },
  );
  const complete = requests.every(({ reply }) => reply !== undefined);
  return {
    state: undefined,
    pass: [withBody(envelope, { body: unpack<Body>(envelope.body), outcomes, complete })],
  };
}
