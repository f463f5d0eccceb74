import { VoidSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { flowName, writeVoid } from "../model/flow.js";
import type { Flow, Void } from "../model/flow.js";
import { MAX_VOID_RANGES } from "../model/limits.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import type { Committer } from "../store/committer.js";
import { PREFIX } from "../store/keys.js";
import type { QueueContext } from "./context.js";
import type { Passing } from "./passing.js";

interface Pending {
  readonly key: string;
  readonly numbers: Ranges;
  /** The numbers that are on disk. */
  readonly saved: Ranges;
  /** Those of them that are not on the line. */
  readonly unsent: Ranges;
  latest: Void;
  /** Whose it is now. */
  owner: Voids;
}

/**
 * The voids that wait for one neighbour. They are kept beside the lanes, merged by flow and reason, so a
 * lane that drops its oldest for a month still has only one.
 *
 * A void is offered no later than any bundle that came after it. Otherwise a second copy of what it stands for
 * could get to the ledger first, and be delivered after messages that are newer.
 */
export class Voids {
  readonly #committer: Committer;
  readonly #passing: Passing;
  readonly #changed: () => void;
  readonly #pending = new Map<string, Pending>();
  readonly #due = new Set<Pending>();
  #unsaved = 0;

  /** `changed` says that there is something to take. */
  constructor({ committer, passing }: Pick<QueueContext, "committer" | "passing">, changed: () => void) {
    this.#passing = passing;
    this.#committer = committer;
    this.#changed = changed;
  }

  /** Those that are on disk, on the line or not. */
  get all(): Void[] {
    return [...this.#pending.values()].flatMap(({ latest, saved }) =>
      inParts({ ...latest, numbers: [...saved] }),
    );
  }

  /** Whether all that were added or taken over are on disk, and so on offer. */
  get areSaved(): boolean {
    return this.#unsaved === 0;
  }

  add(added: Void): void {
    const pending = this.#note(added);
    this.#save(pending);
    this.#passing.void?.(added);
    this.#committer.afterCommit(() => pending.owner.#offer(pending, added.numbers));
    this.#awaitSaving();
  }

  /** Takes over one that an earlier run left. */
  restore(left: Void): void {
    this.#offer(this.#note(left), left.numbers);
  }

  /** Those that wait here, for whatever reason. */
  numbersOf(flow: Flow): Range[] {
    const prefix = `${PREFIX.void}${flowName(flow)}/`;
    return [...this.#pending.values()].flatMap(({ key, numbers }) =>
      key.startsWith(prefix) ? [...numbers] : [],
    );
  }

  take(): Void | undefined {
    for (const pending of this.#due) {
      const numbers = [...pending.unsent].slice(0, MAX_VOID_RANGES);
      for (const { start, end } of numbers) pending.unsent.delete(start, end);
      if (pending.unsent.size === 0) this.#due.delete(pending);
      if (numbers.length > 0) return { ...pending.latest, numbers };
    }
    return undefined;
  }

  /** The neighbour has this one on disk. */
  remove(sent: Void): void {
    const pending = this.#pending.get(voidKey(sent));
    if (!pending) return;
    for (const { start, end } of sent.numbers) {
      pending.numbers.delete(start, end);
      pending.saved.delete(start, end);
      pending.unsent.delete(start, end);
    }
    if (pending.numbers.size > 0) return this.#save(pending);
    this.#pending.delete(pending.key);
    this.#committer.delete(pending.key);
  }

  /** Offers again those that were taken and not removed. */
  rewind(): void {
    for (const pending of this.#pending.values()) this.#offer(pending, [...pending.saved]);
  }

  /** Gives each to the voids of its node's route, if that is another, with what is on the line. */
  handOver(towards: (node: string) => Voids | undefined): void {
    for (const pending of this.#pending.values()) {
      const next = towards(pending.latest.flow.node) ?? this;
      if (next === this) continue;
      this.#pending.delete(pending.key);
      this.#due.delete(pending);
      next.#pending.set(pending.key, pending);
      pending.owner = next;
      // The links that it has crossed were no loop, even if it now goes back over them.
      pending.latest = { ...pending.latest, hops: 0 };
      next.#offer(pending, [...pending.saved]);
      if (pending.saved.size < pending.numbers.size) next.#awaitSaving();
    }
  }

  #awaitSaving(): void {
    this.#unsaved++;
    this.#committer.afterCommit(() => this.#unsaved--);
  }

  #note(added: Void): Pending {
    const key = voidKey(added);
    const pending = this.#pending.get(key) ?? {
      key,
      numbers: new Ranges(),
      saved: new Ranges(),
      unsent: new Ranges(),
      latest: added,
      owner: this,
    };
    this.#pending.set(key, pending);
    pending.latest = { ...added, predecessor: added.predecessor ?? pending.latest.predecessor };
    for (const { start, end } of added.numbers) pending.numbers.add(start, end);
    return pending;
  }

  #offer(pending: Pending, numbers: Void["numbers"]): void {
    for (const { start, end } of numbers) {
      pending.saved.add(start, end);
      pending.unsent.add(start, end);
    }
    this.#due.add(pending);
    this.#changed();
  }

  #save(pending: Pending): void {
    this.#committer.put(pending.key, VoidSchema, () =>
      writeVoid({ ...pending.latest, numbers: [...pending.numbers] }),
    );
  }
}

/** The same numbers, in voids that are each small enough to be sent. */
export function inParts(whole: Void): Void[] {
  return Array.from({ length: Math.ceil(whole.numbers.length / MAX_VOID_RANGES) }, (_, part) => ({
    ...whole,
    numbers: whole.numbers.slice(part * MAX_VOID_RANGES, (part + 1) * MAX_VOID_RANGES),
  }));
}

export function voidKey({ flow, reason }: Void): string {
  return `${PREFIX.void}${flowName(flow)}/${reason}`;
}
