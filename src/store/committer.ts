import type { DescMessage, MessageInitShape } from "@bufbuild/protobuf";
import { coalesce } from "../model/clock.js";
import type { Cancel } from "../model/clock.js";
import type { Scope } from "../model/scope.js";
import { encodeRecord } from "./record.js";
import type { Batch, ReadHints, Store } from "./store.js";

type Value = Uint8Array | undefined;

/** How long changes that nobody waits for, such as deletes, wait to ride along with ones that somebody does. */
const IDLE_COMMIT_MS = 20;

/**
 * Group commit. A node decides in memory at once, notes the changes here, and speaks of them only from
 * `afterCommit`. One batch is in flight at a time, and all that is noted meanwhile shares the next sync.
 *
 * A failed write ends the scope: its outcome is unknown, so what is in memory can no longer be trusted.
 */
export class Committer {
  readonly #store: Store;
  readonly #scope: Scope;
  readonly #commitSoon: () => void;
  #changes = new Map<string, Value | (() => Value)>();
  #lastCalls: (() => void)[] = [];
  #waiters: (() => void)[] = [];
  #inFlight: Batch | undefined;
  #cancelIdleCommit: Cancel | undefined;
  #batch = 0;

  constructor(store: Store, scope: Scope) {
    this.#store = store;
    this.#scope = scope;
    this.#commitSoon = coalesce(scope.clock, () => this.#commit());
  }

  /** The number of the batch that changes are now going into. */
  get batch(): number {
    return this.#batch;
  }

  /** `record` is called when the batch closes, so one that changes often is encoded once for each sync. */
  put<Desc extends DescMessage>(key: string, schema: Desc, record: () => MessageInitShape<Desc>): void {
    this.#change(key, () => encodeRecord(key, schema, record()));
  }

  putBytes(key: string, value: Uint8Array): void {
    this.#change(key, value);
  }

  delete(key: string): void {
    this.#change(key, undefined);
  }

  /** Runs `task` once every change noted so far is on disk. Tasks run in the order in which they came. */
  afterCommit(task: () => void): void {
    this.#waiters.push(task);
    if (!this.#inFlight) this.#commitSoon();
  }

  /** Runs `task` at the last moment at which its changes can join the next commit. */
  beforeCommit(task: () => void): void {
    this.#lastCalls.push(task);
    if (!this.#inFlight) this.#commitSoon();
  }

  committed(): Promise<void> {
    return new Promise((resolve) => this.afterCommit(resolve));
  }

  /** Reads values as of this call, changes that are not yet on disk included. */
  read(keys: readonly string[], then: (values: Value[]) => void, hints?: ReadHints): void {
    const pending = new Map<string, Value>();
    for (const key of keys) {
      if (this.#changes.has(key)) pending.set(key, settle(this.#changes.get(key)));
      else if (this.#inFlight?.has(key)) pending.set(key, this.#inFlight.get(key));
    }
    this.#scope.follow(this.#store.read(keys, hints), (stored) =>
      then(keys.map((key, index) => (pending.has(key) ? pending.get(key) : stored[index]))),
    );
  }

  /** `read`, for code that awaits. What it gives may be out of date by then, so no change may depend on it. */
  fetch(keys: readonly string[]): Promise<Value[]> {
    return new Promise((resolve) => this.read(keys, resolve));
  }

  #change(key: string, value: Value | (() => Value)): void {
    this.#changes.set(key, value);
    this.#cancelIdleCommit ??= this.#scope.clock.after(IDLE_COMMIT_MS, () => this.afterCommit(() => {}));
  }

  #commit(): void {
    if (this.#inFlight) return;
    for (const task of this.#lastCalls.splice(0)) task();
    if (this.#waiters.length === 0 || this.#scope.ended) return;
    const batch = new Map<string, Value>();
    for (const [key, value] of this.#changes) batch.set(key, settle(value));
    const waiters = this.#waiters;
    this.#changes = new Map();
    this.#waiters = [];
    this.#batch++;
    this.#cancelIdleCommit?.();
    this.#cancelIdleCommit = undefined;

    const finish = (): void => {
      this.#inFlight = undefined;
      for (const task of waiters) if (!this.#scope.ended) task();
      if (this.#waiters.length + this.#lastCalls.length > 0) this.#commitSoon();
    };
    if (batch.size === 0) return finish();
    this.#inFlight = batch;
    this.#scope.follow(this.#store.write(batch), finish);
  }
}

function settle(value: Value | (() => Value)): Value {
  return typeof value === "function" ? value() : value;
}
