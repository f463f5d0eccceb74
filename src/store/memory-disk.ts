import assert from "node:assert/strict";
import type { Clock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { GiB, MiB } from "../model/units.js";
import { closedStore } from "./store.js";
import type { Batch, Disk, Store } from "./store.js";

export type Contents = ReadonlyMap<string, Uint8Array>;

/** Between `freeBytes` reaching 0 and writes failing there is a quarter of the disk, up to this. */
const MAX_SLACK_BYTES = 128 * MiB;

/** One spell of being open. */
interface Opening {
  state: "open" | "closed" | "off";
  pending?: { readonly batch: Batch; readonly done: Promise<void> } | undefined;
  failure?: HopmqError;
}

/** A disk in memory, with the faults of a real one on demand. It does nothing but by its clock. */
export class MemoryDisk implements Disk {
  readonly name: string;
  /** A write that would grow the keys and values beyond this fails with DISK_FULL. */
  capacityBytes = 1024 * GiB;
  readLatencyMs: () => number = () => 0;
  /** A write is durable, and resolves, after this long. */
  syncLatencyMs: () => number = () => 0;

  readonly #clock: Clock;
  /** No value is ever changed in place, so snapshots can share them. */
  #values = new Map<string, Uint8Array>();
  #usedBytes = 0;
  #opening: Opening | undefined;
  #nextFault: { readonly landed: boolean } | undefined;

  constructor(clock: Clock, name = "memory") {
    this.#clock = clock;
    this.name = name;
  }

  /** What is durable now. */
  get contents(): Contents {
    return this.#values;
  }

  async open(): Promise<Store> {
    if (this.#opening) {
      throw new HopmqError(
        "STORE_LOCKED",
        `The store in ${this.name} is in use. Stop the node that has it open.`,
      );
    }
    const opening: Opening = { state: "open" };
    this.#opening = opening;
    return {
      damage: [],
      read: (keys) =>
        this.#call(opening, this.readLatencyMs(), () => keys.map((key) => this.#values.get(key)?.slice())),
      scan: (prefix) => this.#scan(opening, prefix),
      write: (batch) => this.#write(opening, batch),
      usage: () =>
        this.#call(opening, 0, () => ({ fileBytes: this.#usedBytes, freeBytes: this.#freeBytes() })),
      compact: () => this.#call(opening, 0, () => {}),
      close: () => this.#close(opening),
    };
  }

  /** The write under way lands or vanishes, and no call to the open store ever settles. */
  powerOff(keepPending: boolean): void {
    const opening = this.#opening;
    if (!opening) return;
    if (keepPending && opening.pending && this.#fits(opening.pending.batch))
      this.#apply(opening.pending.batch);
    opening.state = "off";
    this.#opening = undefined;
  }

  /** The next write rejects with STORE_FAILED, whether or not it has `landed`. */
  failNextWrite(landed: boolean): void {
    this.#nextFault = { landed };
  }

  snapshot(): Contents {
    return new Map(this.#values);
  }

  restore(snapshot: Contents): void {
    assert(!this.#opening, "close the store or power off before replacing what is on the disk");
    this.#values = new Map();
    this.#usedBytes = 0;
    this.#apply(snapshot);
  }

  wipe(): void {
    this.restore(new Map());
  }

  /** Flips a bit of a value. `offset` wraps around. */
  corrupt(key: string, offset = 0): void {
    const value = this.#values.get(key);
    assert(value && value.length > 0, `there is nothing to corrupt under ${key}`);
    this.#values.set(
      key,
      value.map((byte, index) => (index === offset % value.length ? byte ^ 1 : byte)),
    );
  }

  drop(key: string): void {
    this.#apply(new Map([[key, undefined]]));
  }

  async *#scan(opening: Opening, prefix: string): AsyncIterable<[key: string, value: Uint8Array]> {
    const entries = await this.#call(opening, this.readLatencyMs(), () =>
      [...this.#values].filter(([key]) => key.startsWith(prefix)),
    );
    // LevelDB sorts by UTF-8, and JavaScript by UTF-16.
    entries.sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    for (const [key, value] of entries) {
      if (opening.state === "off") await never();
      yield [key, value.slice()];
    }
  }

  async #write(opening: Opening, original: Batch): Promise<void> {
    if (opening.state !== "open") return refuse(opening);
    assert(!opening.pending, "a write is already under way");
    if (opening.failure) throw opening.failure;
    const batch: Batch = new Map(
      Array.from(original, ([key, value]) => [key, value && new Uint8Array(value)]),
    );
    const done = this.#call(opening, this.syncLatencyMs(), () => {
      opening.pending = undefined;
      const failure = this.#land(batch);
      if (failure) throw (opening.failure = failure);
    });
    opening.pending = { batch, done };
    return done;
  }

  #land(batch: Batch): HopmqError | undefined {
    if (!this.#fits(batch)) {
      return new HopmqError("DISK_FULL", `The disk that holds ${this.name} is full. Free some space on it.`);
    }
    const fault = this.#nextFault;
    this.#nextFault = undefined;
    if (!fault || fault.landed) this.#apply(batch);
    return fault && new HopmqError("STORE_FAILED", `A write to ${this.name} failed, as it was told to.`);
  }

  async #close(opening: Opening): Promise<void> {
    if (opening.state === "off") return never();
    opening.state = "closed";
    await opening.pending?.done.catch(() => {});
    if (this.#opening === opening) this.#opening = undefined;
  }

  /** Does `work` after `ms`, unless the power has gone by then. */
  #call<T>(opening: Opening, ms: number, work: () => T): Promise<T> {
    if (opening.state !== "open") return refuse(opening);
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        try {
          if (opening.state !== "off") resolve(work());
        } catch (error) {
          reject(error);
        }
      };
      if (ms > 0) this.#clock.after(ms, finish);
      else this.#clock.soon(finish);
    });
  }

  #freeBytes(): number {
    const slackBytes = Math.min(Math.floor(this.capacityBytes / 4), MAX_SLACK_BYTES);
    return Math.max(0, this.capacityBytes - slackBytes - this.#usedBytes);
  }

  #fits(batch: Batch): boolean {
    const growth = this.#growth(batch);
    return growth <= 0 || this.#usedBytes + growth <= this.capacityBytes;
  }

  #growth(batch: Batch): number {
    let bytes = 0;
    for (const [key, value] of batch) bytes += sizeOf(key, value) - sizeOf(key, this.#values.get(key));
    return bytes;
  }

  #apply(batch: Batch): void {
    this.#usedBytes += this.#growth(batch);
    for (const [key, value] of batch) {
      if (value === undefined) this.#values.delete(key);
      else this.#values.set(key, value);
    }
  }
}

function sizeOf(key: string, value: Uint8Array | undefined): number {
  return value === undefined ? 0 : key.length + value.length;
}

function refuse({ state }: Opening): Promise<never> {
  return state === "off" ? never() : Promise.reject(closedStore());
}

function never(): Promise<never> {
  return new Promise(() => {});
}
