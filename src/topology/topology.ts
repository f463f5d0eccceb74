import type { Schedule } from "../gen/hopmq/v1/schedule_pb.js";
import type { Address } from "../model/address.js";
import type { Binding } from "../model/binding.js";
import type { DatabaseUrl } from "../model/database-url.js";
import type { Endpoint } from "../model/endpoint.js";
import type { Expression } from "../model/expression.js";

/** A topology file once it is read: ranges expanded, defaults applied, units turned into numbers. */
export interface Topology {
  readonly network: string;
  /** The same for all nodes that run the same file, whatever its comments and layout. */
  readonly digest: string;
  /** The file itself. It may have a password in it, so it is behind a call, where printing a topology does not show it. */
  readonly text: () => string;
  /** With it, nodes speak only TLS. `dir` is absolute, or relative to the working directory. */
  readonly tls: { readonly dir: string } | undefined;
  readonly insecure: boolean;
  /** With "auto" this may be only a part of the network, and the nodes learn the rest from each other. */
  readonly routing: "static" | "auto";
  readonly nodes: ReadonlyMap<string, NodeSettings>;
  /** One for each dialling direction, so a link that is declared from both ends is here twice. */
  readonly links: readonly LinkSettings[];
  readonly lists: ReadonlyMap<string, readonly Address[]>;
  readonly rules: ReadonlyMap<string, Rule>;
  readonly services: ReadonlyMap<string, ServiceSettings>;
  /** By pattern, in the order of the file. */
  readonly topics: ReadonlyMap<string, TopicSettings>;
  readonly schedules: readonly DeclaredSchedule[];
  readonly access?: AccessRules | undefined;
}

export interface AccessRules {
  readonly nodes: Holders;
  readonly clients: Holders;
}

/** The entries for nodes or for clients. Ranges are among the `named`. */
export interface Holders {
  readonly named: ReadonlyMap<string, readonly Grants[]>;
  readonly patterns: readonly (readonly [pattern: string, Grants])[];
}

export type Right = "send" | "publish" | "subscribe" | "receive" | "bind";

/** One entry. Its patterns still have their placeholders, and a queue always has its node. */
export type Grants = Readonly<Record<Right, readonly string[]>> & { readonly admin: boolean };

export interface DeclaredSchedule {
  readonly schedule: Schedule;
  /** Whether this node is one that sends it. */
  readonly isAt: (node: string) => boolean;
}

export interface Rule {
  readonly match: "first" | "all";
  readonly cases: readonly { readonly where: Expression; readonly to: readonly Address[] }[];
  /** Where a message goes if no case matches. If it is empty, the message is refused. */
  readonly otherwise: readonly Address[];
}

export interface ServiceSettings {
  /** What keeps messages with one provider. */
  readonly affinity: "order-key" | "origin" | "none";
  /** Which of equal providers get the others: those on the origin's node, those that cost least to reach, or all. */
  readonly prefer: "local" | "nearest" | "any";
}

export const DEFAULT_SERVICE: ServiceSettings = { affinity: "order-key", prefer: "local" };

/** What a pattern does not set is absent, so that another pattern may. */
export interface TopicSettings {
  readonly keep?: "all" | "latest";
  readonly priority?: number;
}

export interface Subscription extends Binding {
  /** `where`, ready to run. */
  readonly filter: Expression | undefined;
}

export interface NodeSettings {
  readonly name: string;
  /** Where neighbours and clients dial, in turn. A node with none only dials out. */
  readonly addresses: readonly Endpoint[];
  /** It listens on the first of these that it can. There is at least one. */
  readonly listen: readonly Endpoint[];
  /** It serves HTTP on the first of these that it can. With none, it serves no HTTP. */
  readonly http: readonly Endpoint[];
  /** Whether it carries other nodes' messages. */
  readonly transit: boolean;
  /** Without one, its messages are in its data directory. */
  readonly store?: DatabaseUrl | undefined;
  /** Infinity leaves the file system as the only limit. */
  readonly maxDiskBytes: number;
  readonly maxMessageBytes: number;
  /** Whether a message or a consumer creates a queue that does not exist. */
  readonly autoCreate: boolean;
  readonly idempotencyWindowMs: number;
  readonly maxIdempotencyKeys: number;
  /** 0 if it keeps none. */
  readonly maxLogbookBytes: number;
  /** Written routes: a node name or a pattern with `*`, and the neighbours that lead there, best first. */
  readonly routes: ReadonlyMap<string, readonly string[]>;
  readonly queues: ReadonlyMap<string, QueueSettings>;
  /** With the services that its queues provide. */
  readonly subscriptions: readonly Subscription[];
}

export type WhenFull = "hold" | "drop-oldest" | "dead-letter";

/** What a typed queue takes. */
export interface Accept {
  /** In lower case. With none, any will do. */
  readonly contentTypes: readonly string[];
  readonly where: Expression | undefined;
}

export interface QueueSettings {
  readonly maxDepth: number;
  readonly maxBytes: number;
  readonly whenFull: WhenFull;
  readonly leaseMs: number;
  readonly maxAgeMs: number;
  readonly onExpiry: "drop" | "dead-letter";
  /** The wait after each failed attempt. The last is repeated. */
  readonly retry: { readonly attempts: number; readonly backoffMs: readonly number[] };
  readonly accept?: Accept | undefined;
  /** Set if, and only if, its order is strict. */
  readonly gapTimeoutMs?: number | undefined;
  /** Set if origins keep their copies: how long they do once the arrival is confirmed. */
  readonly keepAtOriginMs?: number | undefined;
}

const DEFAULT_BACKOFF_SECONDS = [1, 5, 10, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 2700, 3600, 7200];

/** What a queue has when the topology says nothing of it. */
export const DEFAULT_QUEUE: QueueSettings = {
  maxDepth: Infinity,
  maxBytes: Infinity,
  whenFull: "hold",
  leaseMs: 30_000,
  maxAgeMs: Infinity,
  onExpiry: "drop",
  retry: { attempts: 16, backoffMs: DEFAULT_BACKOFF_SECONDS.map((seconds) => 1000 * seconds) },
};

/** For the node's own queues, from which there is nowhere further for a message to go. */
export const PATIENT_QUEUE: QueueSettings = {
  ...DEFAULT_QUEUE,
  retry: { ...DEFAULT_QUEUE.retry, attempts: Infinity },
};

export interface LinkSettings {
  /** The end that dials. */
  readonly from: string;
  readonly to: string;
  /** What `from` dials, in turn: the link's own addresses, else those of `to`. */
  readonly addresses: readonly Endpoint[];
  readonly cost: number;
  /** Whether it is used only when no path without a backup link is left. */
  readonly backup: boolean;
  /** How long it is down before its ends announce that it has failed. */
  readonly failoverAfterMs: number;
  readonly heartbeatMs: number;
  /** In each direction. Infinity when there is no limit. */
  readonly rateBytesPerSecond: number;
  readonly compress: boolean;
  readonly maxLaneBytes: number;
  readonly whenFull: WhenFull;
}

/** A link as one of its ends sees it. */
export interface Neighbour {
  readonly name: string;
  /** Where this end dials, or undefined if it waits to be dialled. */
  readonly dial: readonly Endpoint[] | undefined;
  readonly link: LinkSettings;
}

/** Where a link is declared from both ends, each end follows its own declaration. */
export function neighboursOf(topology: Topology, node: string): Map<string, Neighbour> {
  const neighbours = new Map<string, Neighbour>();
  for (const link of topology.links) {
    if (link.from === node) {
      neighbours.set(link.to, { name: link.to, dial: link.addresses, link });
    } else if (link.to === node && !neighbours.has(link.from)) {
      neighbours.set(link.from, { name: link.from, dial: undefined, link });
    }
  }
  return neighbours;
}
