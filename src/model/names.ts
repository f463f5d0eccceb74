import { HopmqError } from "./errors.js";
import { MAX_NAME_LENGTH } from "./limits.js";
import { quote } from "./text.js";

export const DEAD_LETTERS = "dead-letters";
export const INVALID_MESSAGES = "invalid-messages";

/** The queues that last only as long as a client. */
export const TEMPORARY_PREFIX = "tmp.";

/** Stands for the queue in the lane and the flow of every address but a single queue. No name can be this. */
export const FAN_OUT = "*";

/** Stands for the queue in the lane and the flow of replies to temporary queues, however many those are. */
export const REPLIES = `${TEMPORARY_PREFIX}*`;

export const REPLY_PREFIX = `${TEMPORARY_PREFIX}reply-`;
export const SERVICE_PREFIX = "service:";
export const USER_PREFIX = "user:";

/** A client's name is the `sender` of its messages, and a consumer must be able to tell those from the node's. */
export const OWN_SENDERS = ["schedule", "report"];

const REPLY_QUEUE = /^tmp\.reply-[0-9a-z]{12}$/;
const TRANSMIT_PREFIX = "to_";
const NAME = new RegExp(`^[\\p{L}\\p{N}][\\p{L}\\p{M}\\p{N}._-]{0,${MAX_NAME_LENGTH - 1}}$`, "u");

/** Whether `text` is a name exactly as it is stored and sent: well formed, and in Unicode NFC. */
export function isName(text: string): boolean {
  return NAME.test(text) && text === text.normalize("NFC");
}

/** Checks a name that a person wrote, and returns it in NFC. `kind` says what it names, for the error. */
export function parseName(text: string, kind: string): string {
  // Composing at most quarters a text, so anything longer cannot be a name and is not worth normalising.
  const name = text.length > 8 * MAX_NAME_LENGTH ? text : text.normalize("NFC");
  if (NAME.test(name)) return name;
  throw new HopmqError(
    "BAD_ADDRESS",
    `${quote(text)} is not a valid ${kind} name. Use 1 to ${MAX_NAME_LENGTH} letters, digits, "-", "_" or ".", ` +
      "beginning with a letter or digit.",
  );
}

/** Checks the name of a queue that users may declare and send to. */
export function parseQueueName(text: string): string {
  const name = parseName(text, "queue");
  if (!isReservedQueue(name)) return name;
  throw new HopmqError(
    "BAD_ADDRESS",
    `The queue name ${quote(name)} is reserved, as are all of to_…, tmp.…, dead-letters and invalid-messages. ` +
      "Choose another.",
  );
}

export function isReservedQueue(name: string): boolean {
  return (
    name.startsWith(TRANSMIT_PREFIX) ||
    name.startsWith(TEMPORARY_PREFIX) ||
    name === DEAD_LETTERS ||
    name === INVALID_MESSAGES
  );
}

/** Whether it is the temporary queue of a requester: the one reserved name that may be sent to. */
export function isReplyQueue(name: string): boolean {
  return REPLY_QUEUE.test(name);
}

/**
 * Whether `text` is `service:NAME` or `user:NAME`: an address that queues are bound to, and of which a message
 * reaches one. It also names a lane, and a local queue for the live clients and for what has nowhere to go yet.
 */
export function isBoundAddress(text: string): boolean {
  const prefix = text.startsWith(USER_PREFIX) ? USER_PREFIX : SERVICE_PREFIX;
  return text.startsWith(prefix) && isName(text.slice(prefix.length));
}

/** Whether `text` can be the name of a local queue. */
export function isLocalQueue(text: string): boolean {
  return isName(text) || isBoundAddress(text);
}

/** Whether `text` can be the queue of a leg, a lane or a flow. */
export function isLaneQueue(text: string): boolean {
  return text === FAN_OUT || text === REPLIES || isLocalQueue(text);
}

/** Stands for the neighbour in the name of the transmit queue that has no link. No node can have this name. */
export const NO_NEIGHBOUR = "_unknown";

/** The queue of what waits to cross the link to `neighbour`. */
export function transmitQueueName(neighbour: string): string {
  return TRANSMIT_PREFIX + neighbour;
}

/** The neighbour that a transmit queue leads to, or undefined for any other queue. */
export function neighbourOfQueue(queue: string): string | undefined {
  return queue.startsWith(TRANSMIT_PREFIX) ? queue.slice(TRANSMIT_PREFIX.length) : undefined;
}
