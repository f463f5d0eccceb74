import { createHash } from "node:crypto";
import type { LaneRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { propertiesAt } from "../model/block.js";
import type { Messages } from "../model/block.js";
import type { Target } from "../model/bundle.js";
import type { Cancel } from "../model/clock.js";
import { laneName } from "../model/flow.js";
import { MAX_RETRYING_KEYS } from "../model/limits.js";
import type { QueueContext } from "./context.js";
import type { Arrival } from "./entry.js";
import { Lane } from "./lane.js";
import type { Load } from "./lane.js";
import { READING, Shelf } from "./shelf.js";
import type { OpenEntry, ShelfReaper } from "./shelf.js";

export const KEY_LANE = "key";

interface KeyLane {
  readonly key: string;
  readonly shelf: Shelf;
  cancelWait?: Cancel | undefined;
}

/**
 * Keeps the messages of one order key in order: only one of them is with a consumer at a time.
 *
 * One that has to be retried gets a lane for its key, and later ones of that key are moved in behind it as the queue
 * comes to them. So however long it waits, it holds up no other key and takes no memory.
 */
export class OrderKeys {
  readonly load: Load = { depth: 0, bytes: 0, entries: 0 };
  readonly #context: QueueContext;
  readonly #target: Target;
  readonly #wake: () => void;
  readonly #reap: ShelfReaper;
  /** The keys that consumers have a message of. */
  readonly #busy = new Set<string>();
  /** By key, and then by priority. */
  readonly #keyLanes = new Map<string, Map<number, KeyLane>>();
  /** Those whose first message may be ready to go. */
  readonly #ready = new Set<KeyLane>();

  /** `wake` is called when the first message of a key's lane has become due. */
  constructor(context: QueueContext, target: Target, wake: () => void, reap: ShelfReaper) {
    this.#context = context;
    this.#target = target;
    this.#wake = wake;
    this.#reap = reap;
  }

  get shelves(): Shelf[] {
    return [...this.#keyLanes.values()].flatMap((keyLanes) =>
      Array.from(keyLanes.values(), ({ shelf }) => shelf),
    );
  }

  restore(priority: number, key: string, record: LaneRecord): void {
    this.#keyLaneOf(priority, key, record);
  }

  hasLane(priority: number, key: string): boolean {
    return this.#keyLanes.get(key)?.has(priority) ?? false;
  }

  /** Whether a message that is in no key's lane may be delivered. With too many keys failing, none may. */
  isFree(key: string): boolean {
    return !this.#busy.has(key) && this.#keyLanes.size < MAX_RETRYING_KEYS;
  }

  occupy(key: string): void {
    this.#busy.add(key);
  }

  vacate(key: string): void {
    this.#busy.delete(key);
    for (const keyLane of this.#keyLanes.get(key)?.values() ?? []) this.#ready.add(keyLane);
  }

  /** Puts one message at the end of its key's lane. */
  append(key: string, arrival: Arrival): void {
    this.#keyLaneOf(arrival.header.priority, key).shelf.lane.append(arrival);
  }

  /** The first message of each key's lane, where that may be delivered now. */
  *due(): Iterable<{ key: string; open: OpenEntry }> {
    const { clock } = this.#context;
    for (const keyLane of this.#ready) {
      const open = this.#busy.has(keyLane.key) ? undefined : keyLane.shelf.oldest(this.#wake);
      if (open === READING) return;
      const waitMs = (open?.entry.header.dueAt ?? 0) - clock.now();
      if (open && waitMs <= 0) {
        yield { key: keyLane.key, open };
        continue;
      }
      this.#ready.delete(keyLane);
      keyLane.cancelWait?.();
      keyLane.cancelWait = open && clock.after(Math.ceil(waitMs), () => this.#review(keyLane));
    }
  }

  #review(keyLane: KeyLane): void {
    this.#ready.add(keyLane);
    this.#wake();
  }

  #keyLaneOf(priority: number, key: string, record?: LaneRecord): KeyLane {
    const keyLanes = this.#keyLanes.get(key) ?? new Map<number, KeyLane>();
    const known = keyLanes.get(priority);
    if (known) return known;
    const name = `${laneName(this.#target, priority)}/${KEY_LANE}/${key}`;
    const lane = new Lane(this.#context, this.#target, priority, record, name, this.load);
    const removed = (): void => {
      // It goes to the end, so that a pass of `due` that has just removed its first message comes to the next.
      this.#ready.delete(keyLane);
      if (lane.depth > 0) return void this.#ready.add(keyLane);
      keyLane.cancelWait?.();
      if (keyLanes.delete(priority) && keyLanes.size === 0) this.#keyLanes.delete(key);
    };
    const keyLane: KeyLane = { key, shelf: new Shelf(lane, this.#context.blocks, removed) };
    lane.reaper = (expired) => this.#reap(keyLane.shelf, expired);
    this.#keyLanes.set(key, keyLanes.set(priority, keyLane));
    this.#ready.add(keyLane);
    return keyLane;
  }
}

/** For each message, its order key in a form that can be part of a lane's name. Empty if it has none. */
export function keysOf(messages: Messages): string[] {
  const digests = new Map([["", ""]]);
  return messages.bodies.map((_, offset) => {
    const key = propertiesAt(messages, offset)?.orderKey ?? "";
    const digest = digests.get(key) ?? createHash("sha256").update(key).digest("base64url").slice(0, 20);
    digests.set(key, digest);
    return digest;
  });
}
