import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import { DEFAULT_MAX_MESSAGE_BYTES, MAX_QUEUES } from "../model/limits.js";
import { plural, withCommas } from "../model/text.js";
import { MiB } from "../model/units.js";
import type { Compile } from "./compile-expressions.js";
import type { DeclaredNode, WrittenNode } from "./declare-nodes.js";
import { MAX_ADDRESSES, MAX_ROUTE_HOPS } from "./limits.js";
import type { Located, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import { resolveProvisions, resolveSubscriptions } from "./resolve-subscriptions.js";
import type { queueSchema } from "./schema.js";
import { DEFAULT_QUEUE, type NodeSettings, type QueueSettings } from "./topology.js";

type WrittenQueue = Written<typeof queueSchema>;

/** Enough for a failover, or for a node on the old route to reboot. It is also how long a lost disk holds a queue up. */
const DEFAULT_GAP_TIMEOUT_MS = 600_000;

const DEFAULT_IDEMPOTENCY_WINDOW_MS = 24 * 3_600_000;

/** Over a hundred a second, all day long, in about a gigabyte. */
const DEFAULT_IDEMPOTENCY_KEYS = 10_000_000;
const DEFAULT_LOGBOOK_BYTES = 32 * MiB;
const LOGBOOK_SHARE_OF_DISK = 1 / 50;

export type Endpoints = Pick<NodeSettings, "addresses" | "listen" | "http">;

export function resolveNode(
  { name, place, written }: DeclaredNode,
  compile: Compile,
  problems: Problems,
): NodeSettings {
  const routes = new Map<string, string[]>();
  for (const [pattern, hops] of written.routes ?? []) {
    if (hops.length > 0) routes.set(pattern.value, resolveHops(hops, problems));
  }

  const merged = new Map<string, WrittenQueue>();
  for (const [{ value: queue }, settings] of written.queues ?? [])
    merged.set(queue, { ...merged.get(queue), ...settings });
  const queues = new Map(
    Array.from(merged, ([queue, settings]) => [queue, resolveQueue(settings, compile, problems)]),
  );
  if (queues.size > MAX_QUEUES) {
    problems.add(
      place,
      `${name} has ${plural(queues.size, "queue")}.`,
      `Declare at most ${withCommas(MAX_QUEUES)}.`,
    );
  }

  limitAddresses(written.address, problems);
  limitAddresses(written.listen, problems);
  limitAddresses(written.http, problems);

  const maxDiskBytes = written.max_disk?.value ?? Infinity;
  const logbookBytes =
    written.max_logbook?.value ??
    Math.min(DEFAULT_LOGBOOK_BYTES, Math.ceil(maxDiskBytes * LOGBOOK_SHARE_OF_DISK));
  return {
    name,
    ...endpointsOf(written),
    transit: written.transit?.value ?? "address" in written,
    store: written.store?.value,
    maxDiskBytes,
    maxMessageBytes: written.max_message?.value ?? DEFAULT_MAX_MESSAGE_BYTES,
    autoCreate: written.auto_create?.value ?? true,
    idempotencyWindowMs: written.idempotency_window?.value ?? DEFAULT_IDEMPOTENCY_WINDOW_MS,
    maxIdempotencyKeys: written.max_idempotency_keys?.value ?? DEFAULT_IDEMPOTENCY_KEYS,
    maxLogbookBytes: written.logbook?.value === false ? 0 : logbookBytes,
    routes,
    queues,
    subscriptions: [...resolveSubscriptions(name, written, compile, problems), ...resolveProvisions(written)],
  };
}

export function limitAddresses(written: readonly Located<unknown>[] | undefined, problems: Problems): void {
  const surplus = written?.[MAX_ADDRESSES];
  if (surplus) problems.add(surplus.place, `There are more than ${MAX_ADDRESSES} addresses.`, "Remove some.");
}

function resolveHops(hops: readonly Located<string>[], problems: Problems): string[] {
  const surplus = hops[MAX_ROUTE_HOPS];
  if (surplus)
    problems.add(surplus.place, `A route has at most ${MAX_ROUTE_HOPS} hops.`, "Remove the others.");
  const names = new Set<string>();
  for (const { value, place } of hops.slice(0, MAX_ROUTE_HOPS)) {
    if (names.has(value)) problems.add(place, `${value} is in this route twice.`, "Name it once.");
    names.add(value);
  }
  return [...names];
}

export function endpointsOf({ address = [], listen = address, http = [] }: WrittenNode): Endpoints {
  return {
    addresses: address.map(({ value }) => value),
    listen: listen.length > 0 ? listen.map(({ value }) => value) : [DEFAULT_ENDPOINT],
    http: http.map(({ value }) => value),
  };
}

function resolveQueue(written: WrittenQueue, compile: Compile, problems: Problems): QueueSettings {
  const { order, gap_timeout: gapTimeout } = written;
  // By itself the key would do nothing, and the queue would only look as if it kept its order.
  if (gapTimeout && !order)
    problems.add(gapTimeout.place, "Only a strict queue has a gap_timeout.", "Add order: strict.");
  return {
    maxDepth: written.max_depth?.value ?? DEFAULT_QUEUE.maxDepth,
    maxBytes: written.max_bytes?.value ?? DEFAULT_QUEUE.maxBytes,
    whenFull: written.when_full?.value ?? DEFAULT_QUEUE.whenFull,
    maxAgeMs: written.max_age?.value ?? DEFAULT_QUEUE.maxAgeMs,
    onExpiry: written.on_expiry?.value ?? DEFAULT_QUEUE.onExpiry,
    leaseMs: written.lease?.value ?? DEFAULT_QUEUE.leaseMs,
    retry: {
      attempts: written.retry?.attempts?.value ?? DEFAULT_QUEUE.retry.attempts,
      backoffMs: written.retry?.backoff?.map(({ value }) => value) ?? DEFAULT_QUEUE.retry.backoffMs,
    },
    accept: written.accept && {
      contentTypes: written.accept.content_type?.map(({ value }) => value) ?? [],
      where: compile(written.accept.where),
    },
    keepAtOriginMs: written.keep_at_origin?.value,
    gapTimeoutMs: order?.value === "strict" ? (gapTimeout?.value ?? DEFAULT_GAP_TIMEOUT_MS) : undefined,
  };
}
