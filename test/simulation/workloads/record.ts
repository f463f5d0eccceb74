import type { Sent } from "../../../src/client/draft.js";
import type { Message } from "../../../src/client/message.js";
import type { HopmqError } from "../../../src/model/errors.js";
import { bodyOf, jsonOf, serialOf } from "../bodies.js";
import type { Place, Posting, Publication, Receipt } from "../history.js";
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
  const { id, attempt, path, reason, reasonText = "", body } = message;
  const leg = reason === "HOP_LIMIT" || reasonText.includes("max_lane_bytes") ? "stopped" : "ended";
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
    isWhole(sent, message) &&
    message.address === sent.address &&
    message.sender === sent.sender &&
    message.priority === sent.priority &&
    message.origin === sent.origin &&
    path.at(-1) === place.node;
  if (!intact) simulation.violation("garbled", `${id} is not what was sent.`);
  if (message.redelivered !== attempt > 1) simulation.violation("unmarked", `${id} is marked wrongly.`);
  return receipt;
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
