import { HopmqError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import type { Scope } from "../model/scope.js";
import { formatSize, GiB, KiB, MiB } from "../model/units.js";
import type { Plan } from "../routing/plan.js";
import type { Blocks } from "../store/blocks.js";
import type { Staging } from "../store/staging.js";
import type { Store, Usage } from "../store/store.js";
import { Compactor } from "./compactor.js";

/** What the room on the disk allows, in powers of two so that it seldom changes. */
export interface Allowance {
  /** Lanes that take up more than this are paused. */
  readonly laneBytes: number;
  /** What each neighbour may send beyond what is on disk. */
  readonly creditBytes: number;
}

export interface SpaceParts {
  readonly plan: Plan;
  readonly store: Store;
  readonly blocks: Blocks;
  readonly staging: Staging;
  readonly scope: Scope;
  readonly log: Log;
  readonly changed: (allowance: Allowance) => void;
}

const POLL_MS = 1000;

/** What a lane may hold however full the node is, so that two full nodes can still empty into each other. */
const LANE_ALLOWANCE_BYTES = 64 * KiB;
/** How far those allowances together may take a node beyond its max_disk. */
const OVERDRAFT_BYTES = 64 * MiB;
/** Its own senders may take it beyond by its margin, or by this, which is more than a last bundle overshoots. */
const MIN_SEND_OVERDRAFT_BYTES = MiB;

/** Credit is memory too: a parcel is held until it is on disk. */
const MAX_CREDIT_BYTES = 8 * MiB;
const MIN_CREDIT_BYTES = 256 * KiB;
const SHARED_CREDIT_BYTES = 128 * MiB;

/**
 * How full the node is, and what follows. In the last tenth of its space it refuses its own senders. In the
 * last twentieth it pauses lanes, the largest first. Credit is granted only against space that it has.
 */
export class Space {
  readonly #parts: SpaceParts;
  readonly #compactor: Compactor;
  #freeBytes: number;
  /** `blocks.addedBytes` when the disk was last asked. */
  #addedAtPoll = 0;
  #polling = false;
  #short = false;
  #allowance: Allowance = { laneBytes: Infinity, creditBytes: 0 };

  constructor(parts: SpaceParts, usage: Usage) {
    this.#parts = parts;
    this.#compactor = new Compactor(parts.store, parts.blocks, parts.scope);
    this.#freeBytes = usage.freeBytes;
    const tick = (): void => {
      this.#poll();
      parts.scope.clock.after(POLL_MS, tick);
    };
    parts.scope.clock.after(POLL_MS, tick);
  }

  get allowance(): Allowance {
    return this.#allowance;
  }

  /** How much the node could hold in all. */
  get capacityBytes(): number {
    return Math.min(this.#parts.plan.settings.maxDiskBytes, this.#parts.blocks.heldBytes + this.#diskRoom);
  }

  /** How much the node takes from its own senders. The margin is for what the neighbours bring. */
  get roomForSends(): number {
    return this.#room - this.#margin;
  }

  /** How far a send may dip into the margin, when one must, for a lane that holds `laneBytes`. */
  allowanceFor(laneBytes: number): number {
    if (laneBytes >= LANE_ALLOWANCE_BYTES) return 0;
    const overdraft = this.#room + Math.max(this.#margin, MIN_SEND_OVERDRAFT_BYTES);
    return Math.min(Math.max(LANE_ALLOWANCE_BYTES - laneBytes, this.#room / 4), overdraft, this.#diskRoom);
  }

  /** Why a neighbour's large body could not be held even if nothing else were, if so. It gets no lane's allowance. */
  neverFits(bytes: number): HopmqError | undefined {
    return neverFits(this.#parts.plan, bytes, 0);
  }

  /** Whether `bytes` may be taken beyond max_disk for now, since that lets `leavingBytes` leave. */
  mayBorrow(bytes: number, leavingBytes: number): boolean {
    return (
      bytes <= Math.min(this.roomForSends + leavingBytes, this.#diskRoom - this.#margin) && this.#room >= 0
    );
  }

  /** Why no more is taken for now. */
  refusal(): HopmqError {
    return new HopmqError("DISK_FULL", this.#shortage());
  }

  /** Follows what has been stored or deleted. */
  review(): void {
    const { blocks, log, changed } = this.#parts;
    if (blocks.addedBytes - this.#addedAtPoll > this.#freeBytes / 4) this.#poll();
    const short = this.#room <= (this.#short ? 2 : 1) * this.#margin;
    if (short && !this.#short) log.warn({ code: "DISK_FULL" }, this.#shortage());
    if (!short && this.#short) log.info({}, "There is room on the disk again.");
    this.#short = short;

    const allowance = this.#allow();
    const { laneBytes, creditBytes } = this.#allowance;
    this.#allowance = allowance;
    if (allowance.laneBytes !== laneBytes || allowance.creditBytes !== creditBytes) changed(allowance);
  }

  /** What has been deleted counts only once the file system says so. */
  get #diskRoom(): number {
    return Math.max(0, this.#freeBytes - (this.#parts.blocks.addedBytes - this.#addedAtPoll));
  }

  /** Negative beyond max_disk. */
  get #room(): number {
    return this.capacityBytes - this.#parts.blocks.heldBytes - this.#parts.staging.promisedBytes;
  }

  get #margin(): number {
    return marginOf(this.capacityBytes);
  }

  #allow(): Allowance {
    const room = this.#room;
    const neighbours = Math.max(1, this.#parts.plan.neighbours.size);
    const laneBytes =
      room > this.#margin / 2 ? Infinity : Math.max(LANE_ALLOWANCE_BYTES, powerOfTwoUpTo(room));
    if (this.#diskRoom === 0 || room < -OVERDRAFT_BYTES) return { laneBytes, creditBytes: 0 };
    const share = Math.min(MAX_CREDIT_BYTES, Math.max(MIN_CREDIT_BYTES, SHARED_CREDIT_BYTES / neighbours));
    return { laneBytes, creditBytes: powerOfTwoUpTo(Math.min(share, room / 2 / neighbours)) };
  }

  #poll(): void {
    if (this.#polling) return;
    const { store, blocks, scope } = this.#parts;
    const { addedBytes } = blocks;
    this.#polling = true;
    scope.follow(store.usage(), (usage) => {
      this.#polling = false;
      this.#freeBytes = usage.freeBytes;
      this.#addedAtPoll = addedBytes;
      // Part of a message whose source has gone must not be why others are refused or paused.
      if (this.roomForSends < this.#margin) this.#parts.staging.evict();
      this.#compactor.consider(usage, this.#diskRoom <= 2 * this.#margin);
      this.review();
    });
  }

  #shortage(): string {
    const { plan, blocks } = this.#parts;
    const { maxDiskBytes } = plan.settings;
    const [limit, remedy] =
      this.capacityBytes === maxDiskBytes
        ? [`its max_disk is ${formatSize(maxDiskBytes)}`, "raise max_disk"]
        : [`its disk has room for ${formatSize(this.#diskRoom)} more`, "free space on the disk"];
    const held = `${plan.node} is too full to take sends: it holds ${formatSize(blocks.heldBytes)}`;
    return `${held}, and ${limit}. Let its queues drain, or ${remedy}.`;
  }
}

/** Why a node does not take a message of this size even when it is empty, if it does not. */
export function neverFits(
  { node, settings: { maxDiskBytes } }: Plan,
  bytes: number,
  allowanceBytes = LANE_ALLOWANCE_BYTES,
): HopmqError | undefined {
  const largestBytes = Math.max(maxDiskBytes - marginOf(maxDiskBytes), allowanceBytes);
  if (bytes <= largestBytes) return undefined;
  return new HopmqError(
    "TOO_LARGE",
    `A message of ${formatSize(bytes)} can never fit in ${node}, whose max_disk of ${formatSize(maxDiskBytes)} ` +
      `leaves ${formatSize(largestBytes)} for its senders. Send less at a time, or raise that setting.`,
  );
}

function marginOf(capacityBytes: number): number {
  return Math.min(capacityBytes / 10, GiB);
}

/** At least 1. */
function powerOfTwoUpTo(bytes: number): number {
  return 2 ** Math.floor(Math.log2(Math.max(1, bytes)));
}
