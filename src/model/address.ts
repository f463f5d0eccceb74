import { HopmqError } from "./errors.js";
import { MAX_ADDRESS_LENGTH } from "./limits.js";
import { neighbourOfQueue, parseName, parseQueueName, transmitQueueName } from "./names.js";
import { quote } from "./text.js";

/** One queue. Without a `node` it is on the node that takes the message. */
export interface QueueAddress {
  readonly kind: "queue";
  readonly queue: string;
  readonly node: string | undefined;
}

export type Address = QueueAddress;

/** Reads an address that a message may be sent to: `orders@mq3` or `orders`. */
export function parseAddress(text: string): Address {
  const [queue, node] = splitAtNode(text);
  return { kind: "queue", queue: parseQueueName(queue), node };
}

/** Reads the name of a queue to look at or receive from. Unlike an address, it may be a reserved one. */
export function parseQueueReference(text: string): QueueAddress {
  const [queue, node] = splitAtNode(text);
  // The transmit queue to a node with a long name is itself longer than a name may be.
  const neighbour = neighbourOfQueue(queue);
  const name = neighbour ? transmitQueueName(parseName(neighbour, "node")) : parseName(queue, "queue");
  return { kind: "queue", queue: name, node };
}

export function formatAddress(address: Address): string {
  return address.node === undefined ? address.queue : `${address.queue}@${address.node}`;
}

function splitAtNode(text: string): [queue: string, node: string | undefined] {
  if (text.length > MAX_ADDRESS_LENGTH) {
    throw new HopmqError(
      "BAD_ADDRESS",
      `An address has at most ${MAX_ADDRESS_LENGTH} characters. Shorten it.`,
    );
  }
  const [queue = "", node, ...surplus] = text.split("@");
  if (queue === "" || node === "" || surplus.length > 0) {
    throw new HopmqError(
      "BAD_ADDRESS",
      `${quote(text)} is not an address. Write QUEUE@NODE, or QUEUE for a queue on the node that you send through.`,
    );
  }
  return [queue, node === undefined ? undefined : parseName(node, "node")];
}
