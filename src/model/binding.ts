import { demand, HopmqError } from "./errors.js";
import { MAX_EXPRESSION_LENGTH, MAX_TOPIC_LENGTH } from "./limits.js";
import { isName, parseName, parseQueueName } from "./names.js";
import { quote } from "./text.js";
import { parsePattern } from "./topic.js";

/** Ties a local queue to an address: a subscription, or the membership of a list. */
export interface Binding {
  /** `topic:PATTERN` or `list:NAME`. */
  readonly address: string;
  readonly queue: string;
  /** Subscriptions of one group get one copy between them. Empty if there is none. */
  readonly group: string;
  /** Empty if there is no filter. */
  readonly where: string;
}

export const TOPIC_PREFIX = "topic:";
export const LIST_PREFIX = "list:";

/** The pattern of a subscription. Undefined for any other binding. */
export function patternOf({ address }: Pick<Binding, "address">): string | undefined {
  return address.startsWith(TOPIC_PREFIX) ? address.slice(TOPIC_PREFIX.length) : undefined;
}

/** A queue has one binding to an address, so this names it. */
export function bindingName({ queue, address }: Pick<Binding, "queue" | "address">): string {
  return `${queue}/${address}`;
}

/** Checks what a person wrote, except for the filter, and returns it as it is stored. */
export function parseBinding({ address, queue, group, where }: Binding): Binding {
  const pattern = patternOf({ address });
  if (pattern !== undefined) {
    const checked = {
      queue: parseQueueName(queue),
      group: group && parseName(group, "group"),
      where: where.trim(),
    };
    return { address: TOPIC_PREFIX + parsePattern(pattern), ...checked };
  }
  if (!address.startsWith(LIST_PREFIX)) {
    throw new HopmqError("BAD_ADDRESS", `A queue cannot be bound to ${quote(address)}. Write list:NAME.`);
  }
  if (group + where !== "") throw new HopmqError("BAD_ARGUMENT", "A list's member has no group or filter.");
  const list = parseName(address.slice(LIST_PREFIX.length), "list");
  return { address: LIST_PREFIX + list, queue: parseQueueName(queue), group, where };
}

/** Checks one from another node. Its address may be of a kind that only a newer release knows. */
export function readBinding({ address, queue, group, where }: Binding): Binding {
  const fits =
    address.length <= TOPIC_PREFIX.length + MAX_TOPIC_LENGTH && where.length <= MAX_EXPRESSION_LENGTH;
  demand(fits && [queue, group].every((name) => name === "" || isName(name)), "a binding is malformed");
  const pattern = patternOf({ address });
  demand(pattern === undefined || isPattern(pattern), "a subscription's pattern is malformed");
  return { address, queue, group, where };
}

function isPattern(text: string): boolean {
  try {
    return parsePattern(text) === text;
  } catch {
    return false;
  }
}
