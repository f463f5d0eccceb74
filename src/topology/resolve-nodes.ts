import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import { DEFAULT_MAX_MESSAGE_BYTES, MAX_QUEUES } from "../model/limits.js";
import { isName } from "../model/names.js";
import { plural, quote, withCommas } from "../model/text.js";
import { MiB } from "../model/units.js";
import type { Compile } from "./compile-expressions.js";
import { MAX_ADDRESSES, MAX_NODES, MAX_QUEUES_AND_ROUTES, MAX_ROUTE_HOPS } from "./limits.js";
import { parseNodeNames } from "./node-names.js";
import type { Located, Place, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import { resolveProvisions, resolveSubscriptions } from "./resolve-subscriptions.js";
import type { fileSchema, nodeSchema, queueSchema } from "./schema.js";
import { DEFAULT_QUEUE, type NodeSettings, type QueueSettings } from "./topology.js";

type WrittenFile = Written<typeof fileSchema>;
type WrittenNode = Written<typeof nodeSchema>;
type WrittenQueue = Written<typeof queueSchema>;

/** Enough for a failover, or for a node on the old route to reboot. It is also how long a lost disk holds a queue up. */
const DEFAULT_GAP_TIMEOUT_MS = 600_000;

const DEFAULT_IDEMPOTENCY_WINDOW_MS = 24 * 3_600_000;

/** Over a hundred a second, all day long, in about a gigabyte. */
const DEFAULT_IDEMPOTENCY_KEYS = 10_000_000;
const DEFAULT_LOGBOOK_BYTES = 32 * MiB;
const LOGBOOK_SHARE_OF_DISK = 1 / 50;

export type Endpoints = Pick<NodeSettings, "addresses" | "listen" | "http">;

/** All that the file says of one node, merged from `defaults`, its range and its own entry. */
export interface DeclaredNode {
  readonly name: string;
  readonly place: Place;
  /** Where two routes or queues have one name, the later counts. */
  readonly written: WrittenNode;
}

/** Returns nothing when the file passes a limit. */
export function declareNodes(file: WrittenFile, problems: Problems): Map<string, DeclaredNode> | undefined {
  const nodes = new Map<string, DeclaredNode>();
  const inRange = new Map<string, Place>();
  let entries = 0;
  let named = 0;

  for (const [{ value: key, place }, written] of file.nodes ?? []) {
    const names = parseNodeNames(key);
    for (const name of names.expand()) {
      const earlier = nodes.get(name);
      const earlierRange = names.isRange ? inRange.get(name) : undefined;
      if (!isName(name)) {
        problems.add(
          place,
          `${quote(name)} is not a valid node name.`,
          'Use letters, digits, "-", "_" or ".", beginning with a letter or digit.',
        );
      } else if (earlierRange) {
        problems.add(
          place,
          `${name} is already in the range on line ${earlierRange.line}.`,
          "Keep ranges apart. To change one node, give it an entry under its exact name.",
        );
      } else {
        const own = !earlier
          ? written
          : names.isRange
            ? merge(written, earlier.written)
            : merge(earlier.written, written);
        nodes.set(name, { name, place: earlier?.place ?? place, written: own });
        if (names.isRange) inRange.set(name, place);
        entries += countEntries(written) + (earlier ? 0 : countEntries(file.defaults));
      }
      // A node may be named twice, by its range and by itself.
      if (nodes.size > MAX_NODES || ++named > 2 * MAX_NODES) {
        problems.add(place, `There are more than ${withCommas(MAX_NODES)} nodes.`, "Narrow the ranges.");
        return undefined;
      }
      if (entries > MAX_QUEUES_AND_ROUTES) {
        problems.add(
          place,
          `The nodes have more than ${withCommas(MAX_QUEUES_AND_ROUTES)} queues, subscriptions and routes between them.`,
          "Declare fewer in defaults and ranges.",
        );
        return undefined;
      }
    }
  }
  for (const node of nodes.values())
    nodes.set(node.name, { ...node, written: merge(file.defaults ?? {}, node.written) });
  return nodes;
}

function countEntries(written: WrittenNode | undefined): number {
  let count = written?.routes?.length ?? 0;
  for (const [, { subscribe = [], provide = [] }] of written?.queues ?? []) {
    count += provide.length;
    count += subscribe.reduce((sum, entry) => sum + ("place" in entry ? 1 : (entry.topic?.length ?? 0)), 1);
  }
  return count;
}

function merge(general: WrittenNode, particular: WrittenNode): WrittenNode {
  return {
    ...general,
    ...particular,
    routes: [...(general.routes ?? []), ...(particular.routes ?? [])],
    queues: [...(general.queues ?? []), ...(particular.queues ?? [])],
  };
}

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
