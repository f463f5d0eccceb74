import { asMeantAt, formatAddress, parseAddress, parseQueueReference } from "../model/address.js";
import { messageOf, toHopmqError } from "../model/errors.js";
import { isReplyQueue } from "../model/names.js";
import type { Handler } from "./consumer.js";
import { Message } from "./message.js";
import type { Producer } from "./producer.js";
import { MessageView } from "./message-view.js";

/** What it returns is the reply: bytes, a string, or a value sent as JSON. A throw is an error reply. */
export type Responder = (request: Message) => unknown;

const MAX_ERROR_LENGTH = 2000;

/** A handler that acknowledges a request only once its reply is on the node's disk. It reads `source`. */
export function responding(producer: Producer, source: string, respond: Responder): Handler {
  return async (request) => {
    const { expired, expiresAt, copies } = MessageView.requestFactsOf(request);
    // It has waited here among those fetched ahead. Given back, it is dropped and counted by the node.
    if (expired) return request.retry().catch(() => {});
    if (request.replyTo === undefined) return respond(request);

    const address = parseAddress(request.replyTo);
    const to = formatAddress(asMeantAt(request.origin, address));
    const isAwaited = address.kind === "queue" && isReplyQueue(address.queue);
    const instructions = {
      correlationId: request.correlationId ?? request.id,
      priority: request.priority,
      copies,
      responder: isAwaited ? parseQueueReference(source).queue : "",
      // Nobody is left to read it after that. A durable queue is for those who can wait.
      expiresAt: isAwaited ? expiresAt : undefined,
    };
    if (expiresAt !== undefined) Message.keepUntil(request, expiresAt);
    try {
      await producer.submit(to, orEmpty(await respond(request)), instructions);
    } catch (thrown) {
      const error = messageOf(thrown).slice(0, MAX_ERROR_LENGTH) || "It gave no reason.";
      await producer.submit(to, "", { ...instructions, error }).catch((failure: unknown) => {
        // To try again would only do the work again, for a reply that can never be sent.
        if (["UNKNOWN_NODE", "NO_ROUTE", "NOT_FOUND", "NO_MATCH"].includes(toHopmqError(failure).code))
          void request.ack();
        throw failure;
      });
    }
    return undefined;
  };
}

function orEmpty(reply: unknown): unknown {
  return reply === undefined ? "" : reply;
}
