import { formatAddress } from "../model/address.js";
import type { Address } from "../model/address.js";
import { DRAIN_PREFIX, patternOf } from "../model/binding.js";
import { formatTarget } from "../model/bundle.js";
import type { Destination, Recipient, Target } from "../model/bundle.js";
import { isBoundAddress, isReplyQueue, SERVICE_PREFIX } from "../model/names.js";
import type { Right } from "../topology/topology.js";

/** A right, and what it is to be used on: an address with its node written out, a topic or a pattern. */
export interface Need {
  readonly right: Right | "admin" | "connect";
  readonly on: string;
}

export const ADMIN: Need = { right: "admin", on: "" };

/** Whoever has an entry in `access` has this. It is enough for what a secret name or another door protects. */
export const CONNECT: Need = { right: "connect", on: "" };

const VERBS = {
  send: "send to",
  publish: "publish on",
  subscribe: "subscribe to",
  receive: "receive from",
  bind: "bind",
};

/**
 * For each address as it is written, and not for where it leads. `node` is where the message enters. A requester's
 * temporary queue needs none: its name is a secret that only the recipients of its requests are told.
 */
export function needsToSend(address: Address, node: string): Need[] {
  switch (address.kind) {
    case "several":
      return address.addresses.flatMap((each) => needsToSend(each, node));
    case "topic":
      return [{ right: "publish", on: address.name }];
    case "queue":
      return isReplyQueue(address.queue)
        ? []
        : [toSend({ queue: address.queue, node: address.node ?? node })];
    default:
      return [{ right: "send", on: formatAddress(address) }];
  }
}

/** What it would take to send straight to all that a leg names. */
export function needsOfLeg(
  { node, queue, subscribers, recipients }: Destination,
  topics: readonly string[],
): Need[] {
  const named: readonly Omit<Recipient, "topic">[] = recipients ?? [{ queue }];
  const queues = named.map((each) => each.queue);
  const bound = [queue, ...queues, ...named.map(({ name = "" }) => name)].filter(isBoundAddress);
  return [
    ...queues.flatMap((each) =>
      isBoundAddress(each) || isReplyQueue(each) ? [] : toSend({ queue: each, node }),
    ),
    ...bound.map((on): Need => ({ right: "send", on })),
    ...(subscribers ? topics : []).map((on): Need => ({ right: "publish", on })),
  ];
}

export function toSend(queue: Target): Need {
  return { right: "send", on: formatTarget(queue) };
}

export function toReceive(queue: Target): Need {
  return { right: "receive", on: formatTarget(queue) };
}

/** For the address of a binding, which may be a subscription. */
export function toBind(address: string): Need {
  const pattern = patternOf({ address });
  if (pattern !== undefined) return { right: "subscribe", on: pattern };
  const isDrain = address.startsWith(DRAIN_PREFIX);
  return { right: "bind", on: isDrain ? SERVICE_PREFIX + address.slice(DRAIN_PREFIX.length) : address };
}

/** As in "send to sales@hq". */
export function describeNeed({ right, on }: Need, node: string): string {
  if (right === "connect") return `use ${node}`;
  return right === "admin" ? `administer ${node}` : `${VERBS[right]} ${on}`;
}
