import { randomUUID } from "node:crypto";
import { checkLifetime, checkOptions, checkText } from "../client/arguments.js";
import { HopmqError } from "../model/errors.js";
import { parseQueueName } from "../model/names.js";
import { checkFunctions, invalid } from "./checks.js";
import { contentOf, readBody, withBody, withHeader } from "./envelope.js";
import { stateless } from "./step.js";
import type { Awaitable, Given, Step } from "./step.js";

export interface CheckInOptions {
  /** How long the body is kept for `checkOut`: "7d", or milliseconds. */
  readonly timeout: string | number;
}

/** A deposit is written with its ticket, so it is late only while it is searched for or a dead process holds it. */
const SEARCH_MS = 5000;

const TICKET = /^[\da-f-]{36}$/;

/** Leaves the body in a queue of the node. What `summarise` makes of it goes on, with a ticket in a header. */
export function checkIn<Body, Summary>(
  queue: string,
  summarise: Given<Body, Awaitable<Summary>>,
  options: CheckInOptions,
): Step<Body, Summary> {
  const header = headerFor(queue);
  checkFunctions("checkIn", { "what goes on": summarise });
  checkOptions(options, ["timeout"], "checkIn");
  const ttl = checkLifetime(options.timeout, "timeout");
  return stateless(async (envelope, { sends }) => {
    const ticket = randomUUID();
    sends.push({ to: queue, ...contentOf(envelope), headers: { ticket }, ttl });
    return [withHeader(withBody(envelope, await summarise(envelope.body, envelope)), header, ticket)];
  });
}

/** Takes the body that `checkIn` left in that queue, on this node, and passes on what `merge` makes of the two. */
export function checkOut<Body, Deposit, Out>(
  queue: string,
  merge: (body: Body, deposit: Deposit) => Awaitable<Out>,
): Step<Body, Out> {
  const header = headerFor(queue);
  checkFunctions("checkOut", { "what goes on": merge });
  return stateless(async (envelope, { mq, taken }) => {
    const ticket = envelope.headers[header] ?? "";
    if (!TICKET.test(ticket))
      throw invalid(`It has no ticket in the header ${header}. Pass that on unchanged.`);
    const where = `headers.ticket == '${ticket}'`;
    for await (const deposit of mq.receive(queue, {
      where,
      limit: 1,
      signal: AbortSignal.timeout(SEARCH_MS),
    })) {
      taken.push(deposit);
      return [
        withHeader(withBody(envelope, await merge(envelope.body, readBody(deposit) as Deposit)), header),
      ];
    }
    throw new HopmqError(
      "NOT_FOUND",
      `${queue} has nothing for the ticket ${ticket}. It has expired, was claimed before, or is on another node.`,
    );
  });
}

function headerFor(queue: string): string {
  return `hopmq.ticket.${parseQueueName(checkText(queue, "A queue's name"))}`;
}
