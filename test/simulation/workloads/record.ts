import type { Sent } from "../../../src/client/draft.js";
import type { Message } from "../../../src/client/message.js";
import { toHopmqError } from "../../../src/model/errors.js";
import type { HopmqError } from "../../../src/model/errors.js";
import { bodyOf, jsonOf, serialOf } from "../bodies.js";
import type { Place, Posting, Publication, Receipt } from "../history.js";
import { isPassing } from "../simulation.js";
import type { Simulation } from "../simulation.js";

/** Notes a send, and its answer when that comes. */
export async function post(
  { history, clock }: Simulation,
  posting: Posting,
  sent: Promise<Sent>,
): Promise<void> {
  history.postings.push(posting);
  posting.answer = await sent.then(
    ({ id, recipients }) => ({ atMs: clock.now(), id, recipients }),
    ({ code }: HopmqError) => ({ atMs: clock.now(), refusal: code }),
  );
}

/** Notes a delivery. */
export function record(simulation: Simulation, place: Place, alone: boolean, message: Message): Receipt {
  const { history, clock } = simulation;
  const { id, attempt, path, reason, reasonText = "" } = message;
  const body = message.large ? Buffer.alloc(0) : message.body;
  const leg = reason === "HOP_LIMIT" || /max_lane_bytes|can never fit/.test(reasonText) ? "stopped" : "ended";
  const receipt: Receipt = {
    ...place,
    turn: history.turns++,
    atMs: clock.now(),
    id,
    attempt,
    path,
    reason,
    reasonText,
    leg,
    alone,
    ack: "none",
  };
  const sent = history.postings[serialOf(body, message.correlationId)];
  sent?.receipts.push(receipt);
  const intact =
    sent !== undefined &&
    message.large === (sent.chunked === true) &&
    (message.large ? message.size === sent.bytes : isWhole(sent, message)) &&
    message.address === sent.address &&
    message.sender === sent.sender &&
    message.priority === sent.priority &&
    message.origin === sent.origin &&
    path.at(-1) === place.node;
  if (!intact) simulation.violation("garbled", `${id} is not what was sent.`);
  if (message.redelivered !== attempt > 1) simulation.violation("unmarked", `${id} is marked wrongly.`);
  return receipt;
}

/** Reads a large body, and says whether that got to its end. One that does has to be what was sent. */
export async function readLarge(simulation: Simulation, message: Message): Promise<boolean> {
  // It is gone, or another, if the node was lost or its disk replaced. The message then comes again if it can.
  const chunks = await message
    .stream()
    .toArray()
    .catch((error: unknown) => {
      if (!isPassing(error) && toHopmqError(error).code !== "NOT_FOUND") simulation.threw(error);
    });
  if (chunks && !bodyOf(Number(message.correlationId), message.size).equals(Buffer.concat(chunks)))
    simulation.violation("garbled", `The body of ${message.id} is not what was sent.`);
  return chunks !== undefined;
}

function isWhole(sent: Posting | Publication, { body, headers, type, topic }: Message): boolean {
  if (!("facts" in sent)) return bodyOf(sent.serial, sent.bytes).equals(body);
  const { facts, reach } = sent;
  return (
    jsonOf(facts.size, sent.bytes).equals(body) &&
    headers.colour === facts.colour &&
    type === facts.type &&
    (!topic || reach.topics.includes(topic))
  );
}
