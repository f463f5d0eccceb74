import { HopmqError } from "./errors.js";
import { MAX_ADDRESS_LENGTH } from "./limits.js";
import {
  isReplyQueue,
  neighbourOfQueue,
  NO_NEIGHBOUR,
  parseName,
  parseQueueName,
  transmitQueueName,
} from "./names.js";
import { isNodePattern } from "./node-pattern.js";
import { didYouMean, quote } from "./text.js";
import { parseTopic } from "./topic.js";

/** One queue. Without a `node` it is on the node that takes the message. */
export interface QueueAddress {
  readonly kind: "queue";
  readonly queue: string;
  readonly node: string | undefined;
}

const NAMED_KINDS = ["topic", "list", "rule", "service", "user"] as const;

export type Address =
  | QueueAddress
  /** The queue of that name on every node that matches a pattern with `*`. */
  | { readonly kind: "wildcard"; readonly queue: string; readonly nodes: string }
  | { readonly kind: (typeof NAMED_KINDS)[number]; readonly name: string }
  | { readonly kind: "several"; readonly addresses: readonly Address[] };

/**
 * Reads an address that a message may be sent to: `orders@mq3`, `orders`, `prices@store-*`, `topic:prices.eu`,
 * `list:stores`, `rule:orders`, `service:billing`, `user:alice`, or several with commas between them.
 */
export function parseAddress(text: string): Address {
  demandShort(text);
  if (!text.includes(",")) return parseOne(text);
  return { kind: "several", addresses: text.split(",").map((part) => parseOne(part.trim())) };
}

/** Reads the name of a queue that users may create and send to. */
export function parseQueueAddress(text: string): QueueAddress {
  const [queue, node] = splitAtNode(text);
  return { kind: "queue", queue: parseQueueName(queue), node: node && parseName(node, "node") };
}

/** Reads the name of a queue to look at or receive from. Unlike an address, it may be a reserved one. */
export function parseQueueReference(text: string): QueueAddress {
  if (text === "") throw new HopmqError("BAD_ADDRESS", "No queue is named. Give one, such as orders.");
  const [queue, node] = splitAtNode(text);
  // The transmit queue to a node with a long name is itself longer than a name may be.
  const neighbour = neighbourOfQueue(queue);
  const name = neighbour
    ? transmitQueueName(neighbour === NO_NEIGHBOUR ? neighbour : parseName(neighbour, "node"))
    : parseLocalQueue(queue);
  return { kind: "queue", queue: name, node: node && parseName(node, "node") };
}

/** The address as it is meant at `node`, for use on another: a queue that names no node gets that one. */
export function asMeantAt(node: string, address: Address): Address {
  if (address.kind === "several")
    return { kind: "several", addresses: address.addresses.map((each) => asMeantAt(node, each)) };
  return address.kind === "queue" ? { ...address, node: address.node ?? node } : address;
}

export function formatAddress(address: Address): string {
  switch (address.kind) {
    case "queue":
      return address.node === undefined ? address.queue : `${address.queue}@${address.node}`;
    case "wildcard":
      return `${address.queue}@${address.nodes}`;
    case "several":
      return address.addresses.map(formatAddress).join(",");
    default:
      return `${address.kind}:${address.name}`;
  }
}

function parseLocalQueue(text: string): string {
  return /^(service|user):/.test(text) ? formatAddress(parseOne(text)) : parseName(text, "queue");
}

function parseOne(text: string): Address {
  const colon = text.indexOf(":");
  if (colon >= 0) return parseNamed(text.slice(0, colon), text.slice(colon + 1), text);
  const [queue, node] = splitAtNode(text);
  if (isReplyQueue(queue)) return { kind: "queue", queue, node: node && parseName(node, "node") };
  const nodes = node?.includes("*") ? node.normalize("NFC") : undefined;
  if (nodes === undefined || !isNodePattern(nodes)) return parseQueueAddress(text);
  return { kind: "wildcard", queue: parseQueueName(queue), nodes };
}

function parseNamed(prefix: string, name: string, text: string): Address {
  const kind = NAMED_KINDS.find((known) => known === prefix);
  if (kind) return { kind, name: kind === "topic" ? parseTopic(name) : parseName(name, kind) };
  const remedy =
    didYouMean(prefix, NAMED_KINDS) ||
    " Write QUEUE@NODE, or topic:, list:, rule:, service: or user: and a name.";
  throw new HopmqError("BAD_ADDRESS", `${quote(text)} is not an address.${remedy}`);
}

function splitAtNode(text: string): [queue: string, node: string | undefined] {
  demandShort(text);
  const [queue = "", node, ...surplus] = text.split("@");
  if (queue === "" || node === "" || surplus.length > 0) {
    throw new HopmqError(
      "BAD_ADDRESS",
      `${quote(text)} is not an address. Write QUEUE@NODE, or QUEUE for a queue on the node that you send through.`,
    );
  }
  return [queue, node];
}

function demandShort(text: string): void {
  if (text.length <= MAX_ADDRESS_LENGTH) return;
  throw new HopmqError(
    "BAD_ADDRESS",
    `An address has at most ${MAX_ADDRESS_LENGTH} characters. Shorten it, or use a list.`,
  );
}
