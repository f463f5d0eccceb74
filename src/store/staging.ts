import assert from "node:assert";
import { StagedRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { StagedRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Clock } from "../model/clock.js";
import { isSameBody, readLargeBody, writeLargeBody } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { ABANDONED_MS, AWAITED_MS, MAX_STAGED_BODIES } from "../model/limits.js";
import type { Blocks } from "./blocks.js";
import type { Committer } from "./committer.js";
import { stagedKey } from "./keys.js";

/** The `source` of what a client uploads. */
export const CLIENT = "";

/** A stream's hold on a staged body, which keeps it from being swept. */
export interface Claim {
  /** The size that the body will have, if room is being kept for that. */
  readonly reservedBytes?: number;
  /** Whether it is being taken beyond max_disk, in exchange for what is about to leave. */
  readonly onLoan?: boolean;
  /** Called if another stream takes the body over. */
  readonly displace?: () => void;
}

/** A large body that is coming in, and belongs to no message yet. */
export interface Staged {
  /** The neighbour that is sending it, or CLIENT. */
  readonly source: string;
  /** How the source finds it again: the token of an upload, or the digest that the body is to have. */
  readonly name: string;
  /** The whole chunks so far. */
  body: LargeBody;
  /** The beginning of the next chunk. It outlives a stream, but only in memory. */
  tail: { readonly buffer: Uint8Array; bytes: number } | undefined;
  claim: Claim | undefined;
  /** When it last grew, or lost its claim. */
  touchedAt: number;
}

const SWEEP_MS = 60_000;

/** Time enough for a source to reconnect, or for a client to submit what it has uploaded. */
const GRACE_MS = 60_000;

/**
 * Where large bodies gather until they are whole. Each has a record that survives a restart, so that its source
 * can carry on. That record is one holder of the body: letting it go deletes the chunks unless a queue has them too.
 */
export class Staging {
  readonly #committer: Committer;
  readonly #blocks: Blocks;
  readonly #clock: Clock;
  /** By the id of the body. */
  readonly #staged = new Map<number, Staged>();
  #sweepIsDue = false;

  constructor(committer: Committer, blocks: Blocks, clock: Clock, saved: Iterable<StagedRecord>) {
    this.#committer = committer;
    this.#blocks = blocks;
    this.#clock = clock;
    for (const record of saved) {
      const { source, name, touchedMs } = record;
      // A client could not reach the node while it was down, so its time begins again.
      const touchedAt = source === CLIENT ? clock.now() : Number(touchedMs);
      this.#add({ source, name, body: stagedBodyOf(record), tail: undefined, claim: undefined, touchedAt });
    }
  }

  /** The room that is kept for what has yet to come, less what has come on loan. */
  get promisedBytes(): number {
    let bytes = 0;
    for (const { body, claim } of this.#staged.values()) {
      if (claim?.reservedBytes !== undefined) bytes += (claim.onLoan ? 0 : claim.reservedBytes) - body.bytes;
    }
    return bytes;
  }

  get hasLoan(): boolean {
    return [...this.#staged.values()].some(({ claim }) => claim?.onLoan);
  }

  find(source: string, name: string): Staged[] {
    return [...this.#staged.values()].filter((staged) => staged.source === source && staged.name === name);
  }

  /** What a client has uploaded, if it is exactly this. */
  uploaded(body: LargeBody): Staged | undefined {
    const staged = this.#staged.get(body.id);
    return staged?.source === CLIENT && isSameBody(staged.body, body) ? staged : undefined;
  }

  has(staged: Staged): boolean {
    return this.#staged.has(staged.body.id);
  }

  /** Undefined if as many are coming in as may. */
  begin(source: string, name: string, chunkBytes: number): Staged | undefined {
    if (this.#staged.size >= MAX_STAGED_BODIES && !this.evict()) return undefined;
    const body = this.#blocks.beginBody(chunkBytes);
    const staged = { source, name, body, tail: undefined, claim: undefined, touchedAt: 0 };
    this.#add(staged);
    this.#save(staged);
    return staged;
  }

  /** With no claim, the body waits for its source to come back. */
  claim(staged: Staged, claim: Claim | undefined): void {
    staged.claim = claim;
    if (!claim && this.has(staged)) this.#save(staged);
  }

  /** Takes the next bytes, which must not reach into another chunk. A short chunk is stored only if it `isLast`. */
  append(staged: Staged, piece: Uint8Array, isLast: boolean): void {
    const { chunkBytes } = staged.body;
    let chunk = piece;
    if (staged.tail || (piece.length < chunkBytes && !isLast)) {
      const tail = (staged.tail ??= { buffer: Buffer.allocUnsafe(chunkBytes), bytes: 0 });
      tail.buffer.set(piece, tail.bytes);
      tail.bytes += piece.length;
      if (tail.bytes < chunkBytes && !isLast) return;
      chunk = tail.buffer.subarray(0, tail.bytes);
      staged.tail = undefined;
    }
    staged.body = this.#blocks.addChunk(staged.body, chunk);
    this.#save(staged);
  }

  /** Lets a body go, whether it has been given up or has become a message. */
  release({ body }: Staged): void {
    if (!this.#staged.delete(body.id)) return;
    this.#committer.delete(stagedKey(body.id));
    this.#blocks.releaseBody(body);
  }

  /** Gives up the body that has been waiting longest for its source, if any has for long. `spared` is not among them. */
  evict(spared?: Staged): boolean {
    const waiting = this.#unclaimed().filter(
      (staged) => staged !== spared && this.#clock.now() - staged.touchedAt >= GRACE_MS,
    );
    const [oldest] = waiting.sort((a, b) => a.touchedAt - b.touchedAt);
    if (oldest) this.release(oldest);
    return oldest !== undefined;
  }

  /** Gives up what a source that is back has not asked for. */
  sweep(source: string): void {
    for (const staged of this.#unclaimed()) if (staged.source === source) this.release(staged);
  }

  #unclaimed(): Staged[] {
    return [...this.#staged.values()].filter(({ claim }) => !claim);
  }

  #add(staged: Staged): void {
    this.#staged.set(staged.body.id, staged);
    this.#sweepLater();
  }

  #sweepLater(): void {
    if (this.#sweepIsDue) return;
    this.#sweepIsDue = true;
    this.#clock.after(SWEEP_MS, () => {
      this.#sweepIsDue = false;
      for (const staged of this.#unclaimed()) {
        const patienceMs = staged.source === CLIENT ? ABANDONED_MS : AWAITED_MS;
        if (this.#clock.now() - staged.touchedAt >= patienceMs) this.release(staged);
      }
      if (this.#staged.size > 0) this.#sweepLater();
    });
  }

  #save(staged: Staged): void {
    staged.touchedAt = this.#clock.now();
    this.#committer.put(stagedKey(staged.body.id), StagedRecordSchema, () => ({
      source: staged.source,
      name: staged.name,
      body: writeLargeBody(staged.body),
      touchedMs: BigInt(Math.floor(staged.touchedAt)),
    }));
  }
}

/** How much of it has come, on disk or not. */
export function gatheredBytes({ body, tail }: Staged): number {
  return body.bytes + (tail?.bytes ?? 0);
}

export function stagedBodyOf({ body }: StagedRecord): LargeBody {
  assert(body, "a staged record has no body");
  return readLargeBody(body);
}
