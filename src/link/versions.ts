import { ADMIN } from "../access/need.js";
import type { VersionNews } from "../gen/hopmq/v1/topology_pb.js";
import type { Cancel } from "../model/clock.js";
import { demand } from "../model/errors.js";
import type { Plan } from "../routing/plan.js";
import { MAX_VERSION_BYTES } from "../topology/limits.js";

/** Names an applied version of the topology. topology.proto describes what is said about them. */
export interface VersionStamp {
  readonly serial: number;
  readonly digest: string;
}

export const NO_VERSION: VersionStamp = { serial: 0, digest: "" };

export function isNewer(a: VersionStamp, b: VersionStamp): boolean {
  return a.serial === b.serial ? a.digest > b.digest : a.serial > b.serial;
}

/** Whoever keeps this node's version. */
export interface VersionKeeper {
  readonly stamp: VersionStamp;
  /** Whether the node is about to run another topology, or is looking at one that it has been offered. */
  readonly isChanging: boolean;
  /** The encoded version, if that node is to have it. */
  versionFor(node: string): Uint8Array | undefined;
  /** These two come only from nodes that are trusted. */
  heardOf(stamp: VersionStamp): void;
  offer(from: string, encoded: Uint8Array): void;
}

interface News {
  readonly has?: VersionStamp | undefined;
  readonly slice?: Uint8Array | undefined;
  readonly last?: boolean;
}

/** A node that this one's topology does not have is not, whatever its certificate. */
export function mayPassOnVersions({ policy, topology }: Plan, node: string): boolean {
  if (policy.isExposed) return false;
  if (!policy.distrustsLeaves) return true;
  return topology.nodes.get(node)?.transit === true || (policy.restricts && policy.allowsNode(node, ADMIN));
}

/**
 * One run's part in spreading applied versions. They travel in sessions. But two nodes whose versions disagree
 * about their link have none, so a refusal carries the version too, or the Hello that follows one.
 */
export class Versions {
  /** Whether this run has had a session with any neighbour. */
  hasMetNeighbour = false;
  readonly #plan: Plan;
  readonly #keeper: VersionKeeper;
  readonly #exchanges = new Set<VersionExchange>();
  /** What the neighbours had that have just refused this node. */
  readonly #refusers = new Map<string, VersionStamp>();

  constructor(plan: Plan, keeper: VersionKeeper) {
    this.#plan = plan;
    this.#keeper = keeper;
  }

  get stamp(): VersionStamp {
    return this.#keeper.stamp;
  }

  get isChanging(): boolean {
    return this.#keeper.isChanging;
  }

  get isConnected(): boolean {
    return this.#exchanges.size > 0;
  }

  /** Whether no neighbour that is connected still lacks the version. */
  get arePassedOn(): boolean {
    return [...this.#exchanges].every(({ isOwed }) => !isOwed);
  }

  /** The keeper has a new one. */
  changed(): void {
    for (const exchange of this.#exchanges) exchange.wake();
  }

  exchangeWith(node: string, theirs: VersionStamp, wake: () => void): VersionExchange {
    const exchange = new VersionExchange(this, node, theirs, wake, () => this.#exchanges.delete(exchange));
    this.#exchanges.add(exchange);
    this.hasMetNeighbour = true;
    return exchange;
  }

  owedTo(node: string, theirs: VersionStamp): Uint8Array | undefined {
    const isOwed = isNewer(this.stamp, theirs) && mayPassOnVersions(this.#plan, this.#plan.node);
    return isOwed ? this.#keeper.versionFor(node) : undefined;
  }

  forHello(node: string): News | undefined {
    const theirs = this.#refusers.get(node);
    this.#refusers.delete(node);
    return this.stamp.serial === 0
      ? undefined
      : { has: this.stamp, slice: theirs && this.owedTo(node, theirs) };
  }

  forRefusal(node: string, theirs: VersionStamp): News {
    return { has: this.stamp, slice: this.owedTo(node, theirs) };
  }

  refusedBy(node: string, news: VersionNews): void {
    this.#refusers.set(node, this.hear(node, news));
  }

  /** Takes news with a whole version or none. Returns what the node has. */
  hear(node: string, { has = NO_VERSION, slice }: News = {}): VersionStamp {
    if (!mayPassOnVersions(this.#plan, node)) return has;
    this.#keeper.heardOf(has);
    if (slice?.length) this.#keeper.offer(node, slice);
    return has;
  }
}

/** One session's part. */
export class VersionExchange {
  readonly wake: () => void;
  readonly stop: Cancel;
  readonly #versions: Versions;
  readonly #node: string;
  #theirs: VersionStamp;
  #told = NO_VERSION;
  #sent = NO_VERSION;
  #unsent: Uint8Array | undefined;
  #arrived: Uint8Array[] = [];
  #arrivedBytes = 0;

  constructor(versions: Versions, node: string, theirs: VersionStamp, wake: () => void, stop: Cancel) {
    this.#versions = versions;
    this.#node = node;
    this.#theirs = theirs;
    this.wake = wake;
    this.stop = stop;
  }

  get isOwed(): boolean {
    return this.#versions.owedTo(this.#node, this.#theirs) !== undefined;
  }

  next(sliceBytes: number): News | undefined {
    const { stamp } = this.#versions;
    if (isNewer(stamp, this.#told)) return { has: (this.#told = stamp) };
    if (!this.#unsent && isNewer(stamp, this.#sent)) {
      this.#sent = stamp;
      this.#unsent = this.#versions.owedTo(this.#node, this.#theirs);
    }
    const unsent = this.#unsent;
    if (!unsent) return undefined;
    const last = unsent.length <= sliceBytes;
    this.#unsent = last ? undefined : unsent.subarray(sliceBytes);
    return { slice: unsent.subarray(0, sliceBytes), last };
  }

  hear({ has, slice, last }: VersionNews): void {
    if (has) this.#theirs = this.#versions.hear(this.#node, { has });
    this.#arrivedBytes += slice.length;
    demand(this.#arrivedBytes <= 2 * MAX_VERSION_BYTES, "a version of the topology is too long");
    if (slice.length > 0) this.#arrived.push(Uint8Array.from(slice));
    if (!last) return;
    this.#versions.hear(this.#node, { slice: Buffer.concat(this.#arrived) });
    [this.#arrived, this.#arrivedBytes] = [[], 0];
  }
}
