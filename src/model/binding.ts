import { demand, HopmqError } from "./errors.js";
import {
  DEFAULT_PRIORITY,
  MAX_EXPRESSION_LENGTH,
  MAX_PRIORITY,
  MAX_TOPIC_LENGTH,
  MAX_WEIGHT,
} from "./limits.js";
import { isLocalQueue, isName, parseName, parseQueueName, SERVICE_PREFIX, USER_PREFIX } from "./names.js";
import { quote, withCommas } from "./text.js";
import { parsePattern } from "./topic.js";
import { MAX_NUMBER } from "./wire.js";

/** Ties a local queue to an address: a topic, a list, a service or a name. directory.proto describes each field. */
export interface Binding extends Terms {
  readonly address: string;
  readonly queue: string;
  /** Subscriptions of one group get one copy between them. Empty if there is none. */
  readonly group: string;
  /** Empty if there is no filter. */
  readonly where: string;
  readonly claim?: number | undefined;
}

/** On which terms a queue provides a service. No other binding has any. */
export interface Terms {
  readonly weight?: number | undefined;
  readonly priority?: number | undefined;
}

export const TOPIC_PREFIX = "topic:";
export const LIST_PREFIX = "list:";
export const DRAIN_PREFIX = "drain:";

const KINDS = {
  [LIST_PREFIX]: "list",
  [SERVICE_PREFIX]: "service",
  [DRAIN_PREFIX]: "service",
  [USER_PREFIX]: "user",
};

/** The pattern of a subscription. Undefined for any other binding. */
export function patternOf({ address }: Pick<Binding, "address">): string | undefined {
  return address.startsWith(TOPIC_PREFIX) ? address.slice(TOPIC_PREFIX.length) : undefined;
}

/** A queue has one binding to an address, so this names it. */
export function bindingName({ queue, address }: Pick<Binding, "queue" | "address">): string {
  return `${queue}/${address}`;
}

export function bytesOf({ address, queue, group, where }: Binding): number {
  return Buffer.byteLength(address + queue + group + where);
}

/** Checks what a person wrote, except for the filter, and returns it as it is stored. */
export function parseBinding(binding: Binding): Binding {
  const { address, queue, group, where } = binding;
  const terms = parseTerms(address, binding);
  const pattern = patternOf({ address });
  if (pattern !== undefined) {
    const checked = {
      queue: parseQueueName(queue),
      group: group && parseName(group, "group"),
      where: where.trim(),
    };
    return { address: TOPIC_PREFIX + parsePattern(pattern), ...checked };
  }
  const [prefix, kind] = Object.entries(KINDS).find(([known]) => address.startsWith(known)) ?? [];
  if (prefix === undefined || kind === undefined) {
    const remedy = "Write list:NAME, service:NAME or user:NAME.";
    throw new HopmqError("BAD_ADDRESS", `A queue cannot be bound to ${quote(address)}. ${remedy}`);
  }
  if (group + where !== "")
    throw new HopmqError("BAD_ARGUMENT", "Only a subscription has a group or a filter.");
  const name = parseName(address.slice(prefix.length), kind);
  const everyQueue = prefix === DRAIN_PREFIX && queue === "";
  return { address: prefix + name, queue: everyQueue ? "" : parseQueueName(queue), group, where, ...terms };
}

/** Checks the terms that a person gave, and fills in the defaults. */
export function parseTerms(address: string, { weight, priority }: Terms): Terms {
  if (!address.startsWith(SERVICE_PREFIX)) {
    if (weight === undefined && priority === undefined) return {};
    throw new HopmqError(
      "BAD_ARGUMENT",
      "Only the provider of a service has a weight or a priority. Leave them out.",
    );
  }
  const terms = { weight: weight ?? 1, priority: priority ?? DEFAULT_PRIORITY };
  if (areTerms(terms)) return terms;
  const bounds = `A provider's weight is from 1 to ${withCommas(MAX_WEIGHT)}, and its priority from 0 to ${MAX_PRIORITY}.`;
  throw new HopmqError("BAD_ARGUMENT", bounds);
}

/** Checks one from another node. Its address may be of a kind that only a newer release knows. */
export function readBinding({ address, queue, group, where, weight, priority, claim }: Binding): Binding {
  const fits =
    address.length <= TOPIC_PREFIX.length + MAX_TOPIC_LENGTH && where.length <= MAX_EXPRESSION_LENGTH;
  const named = (queue === "" || isLocalQueue(queue)) && (group === "" || isName(group));
  demand(fits && named && areTerms({ weight, priority }) && isClaim(claim ?? 0), "a binding is malformed");
  const pattern = patternOf({ address });
  demand(pattern === undefined || isPattern(pattern), "a subscription's pattern is malformed");
  return { address, queue, group, where, weight, priority, claim };
}

export function isClaim(claim: number): boolean {
  return Number.isInteger(claim) && claim >= 0 && claim <= MAX_NUMBER;
}

function areTerms({ weight = 1, priority = 0 }: Terms): boolean {
  return weight >= 1 && weight <= MAX_WEIGHT && priority <= MAX_PRIORITY;
}

function isPattern(text: string): boolean {
  try {
    return parsePattern(text) === text;
  } catch {
    return false;
  }
}
