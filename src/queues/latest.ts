import { LatestRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { Header, Leg } from "../model/bundle.js";
import { coalesce } from "../model/clock.js";
import type { Clock } from "../model/clock.js";
import type { Committer } from "../store/committer.js";
import { PREFIX } from "../store/keys.js";
import { decodeRecord } from "../store/record.js";
import type { Entry } from "./entry.js";
import type { Lane } from "./lane.js";

export interface Superseding {
  /** Removes as much of `older` as is still waiting and the `newer` legs replace. Returns whether any is left. */
  supersede(lane: Lane, older: Entry, newer: readonly Leg[]): boolean;
}

/** What has happened to one topic, from one origin, in one lane. */
interface Review {
  readonly lane: Lane;
  /** Known once an entry has been added. */
  queue: Superseding | undefined;
  /** Whether each position that has changed holds one of them now. One that was vacated may hold another entry. */
  readonly changes: Map<number, boolean>;
}

/** Publications that could not be superseded when they might have been, such as those on the line. */
const MAX_REMEMBERED = 64;

/** Beyond this many changes that have not been looked at, the intake waits. */
const MAX_BEHIND = 4096;

/**
 * `keep: latest`. For each lane, origin and topic, a record says where the publications are, so that a new one
 * finds those that it supersedes without a search. The work follows the intake by a read or two.
 */
export class Latest {
  readonly #committer: Committer;
  readonly #reviewSoon: () => void;
  #due = new Map<string, Review>();
  #behind = 0;
  #reviewing = false;
  #waiters: (() => void)[] = [];

  constructor(committer: Committer, clock: Clock) {
    this.#committer = committer;
    this.#reviewSoon = coalesce(clock, () => this.#reviewAll());
  }

  /** Whether more may be added. If not, ask again from `wake`. */
  ready(wake: () => void): boolean {
    if (this.#behind >= MAX_BEHIND) this.#waiters.push(wake);
    return this.#behind < MAX_BEHIND;
  }

  added(queue: Superseding, lane: Lane, entry: Entry): void {
    const review = this.#note(lane, entry);
    review.queue = queue;
    review.changes.set(entry.position, true);
  }

  removed(lane: Lane, entry: Entry): void {
    this.#note(lane, entry).changes.set(entry.position, false);
  }

  #note(lane: Lane, { header }: Entry): Review {
    const key = keyOf(lane, header);
    const known = this.#due.get(key);
    // A lane that has emptied is begun afresh under the same name. The record still lists what left the old one.
    const review =
      known?.lane === lane ? known : { lane, queue: undefined, changes: new Map(known?.changes) };
    this.#due.set(key, review);
    this.#behind++;
    this.#reviewSoon();
    return review;
  }

  #reviewAll(): void {
    if (this.#reviewing || this.#due.size === 0) return;
    const due = [...this.#due];
    this.#due = new Map();
    this.#behind = 0;
    this.#reviewing = true;
    let left = due.length;
    const done = (): void => {
      if (--left > 0) return;
      this.#reviewing = false;
      this.#reviewSoon();
      for (const wake of this.#waiters.splice(0)) wake();
    };
    this.#committer.read(
      due.map(([key]) => key),
      (values) => due.forEach(([key, review], index) => this.#review(key, review, values[index], done)),
    );
  }

  #review(
    key: string,
    { lane, queue, changes }: Review,
    value: Uint8Array | undefined,
    done: () => void,
  ): void {
    // The record is only a hint: what it points to is checked, and without it an old publication is delivered.
    const known = (value && decodeRecord(key, LatestRecordSchema, value))?.positions.map(Number) ?? [];
    const positions = [...new Set([...known, ...changes.keys()])].filter(
      (position) => changes.get(position) !== false && lane.holds({ position }),
    );
    const save = (left: readonly number[]): void => {
      if (left.length > 0)
        this.#committer.put(key, LatestRecordSchema, () => ({ positions: left.map(BigInt) }));
      else if (value) this.#committer.delete(key);
      done();
    };
    if (!queue || positions.length < 2) return save(positions);
    lane.read(positions, (entries) => {
      const alike = entries.filter(({ header }) => header.keepLatest && keyOf(lane, header) === key);
      save(supersedeAmong(alike, queue, lane).map(({ position }) => position));
    });
  }
}

/** Returns those that are left, the newest first. */
function supersedeAmong(entries: readonly Entry[], queue: Superseding, lane: Lane): Entry[] {
  const left: Entry[] = [];
  for (const entry of entries.toSorted((a, b) => b.position - a.position)) {
    const newer = left.filter(({ header }) => follows(header, entry.header));
    const legs = newer.flatMap(({ header }) => header.legs);
    const stays = newer.length === 0 || queue.supersede(lane, entry, legs);
    if (stays && left.length < MAX_REMEMBERED) left.push(entry);
  }
  return left;
}

/** Arriving later proves nothing: a node that was restored sends its old messages again. */
function follows(newer: Header, older: Header): boolean {
  if (newer.run === older.run) return newer.firstId > older.firstId;
  return newer.keepLatest?.earlierRuns.includes(older.run) ?? false;
}

/** Those of the `older` legs that lead to a queue which none of the `newer` does. */
export function legsNotCovered(older: readonly Leg[], newer: readonly Leg[]): Set<Leg> {
  const covered = new Set(newer.flatMap(aimsOf));
  return new Set(older.filter((leg) => !aimsOf(leg).every((aim) => covered.has(aim))));
}

function aimsOf({ node, subscribers, recipients = [] }: Leg): string[] {
  return [...(subscribers ? [node] : []), ...recipients.map(({ queue }) => `${queue}@${node}`)];
}

function keyOf(lane: Lane, { origin, topics }: Header): string {
  return `${PREFIX.latest}${lane.name}/${origin}/${topics[0]}`;
}
