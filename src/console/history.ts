import { historyOfQueues } from "./api.js";
import type { Queue } from "./api.js";

/** A queue at one time of this browser's clock, with its rates in messages a second since the time before. */
export interface Moment {
  readonly atMs: number;
  readonly depth: number;
  readonly inRate: number | undefined;
  readonly outRate: number | undefined;
}

interface Track {
  readonly moments: Moment[];
  entered: number;
  acknowledged: number;
}

const KEPT_MS = 3_600_000;

/** Between two moments further apart than this, nobody was looking. */
export const GAP_MS = 30_000;

/** The rest of a node's queues get no graph until they are opened. */
export const MAX_TRACKED_QUEUES = 500;

/** What the queues have been like: the samples that the page's own node has kept, and whatever the page has seen since. */
export class History {
  readonly #tracks = new Map<string, Track>();
  #home: string | undefined;

  of(queue: string): readonly Moment[] {
    return this.#tracks.get(queue)?.moments ?? [];
  }

  /** Takes over what a node has kept. Only the one that serves the page can be asked. */
  async catchUp(node: string): Promise<void> {
    if (node !== (this.#home ?? node)) return;
    const kept = await historyOfQueues();
    const nowMs = Date.now();
    this.#home = kept.node;
    for (const { name, samples } of kept.queues) {
      // What the page has seen itself is finer.
      if (nowMs - (this.of(name).at(-1)?.atMs ?? 0) < GAP_MS) continue;
      this.#tracks.delete(name);
      for (const [ageMs, depth, entered, acknowledged] of samples)
        this.note({ name, depth, entered, acknowledged }, nowMs - ageMs);
    }
  }

  note(queue: Pick<Queue, "name" | "depth" | "entered" | "acknowledged">, atMs = Date.now()): void {
    const { name, depth, entered, acknowledged } = queue;
    const track = this.#tracks.get(name) ?? { moments: [], entered, acknowledged };
    const { moments } = track;
    const seconds = (atMs - (moments.at(-1)?.atMs ?? -Infinity)) / 1000;
    // Over less than this, one bundle would look like a flood.
    if (seconds < 1) return;
    // The counters start again when the node does.
    const rateOf = (grown: number): number | undefined =>
      grown >= 0 && seconds < Infinity ? grown / seconds : undefined;
    moments.push({
      atMs,
      depth,
      inRate: rateOf(entered - track.entered),
      outRate: rateOf(acknowledged - track.acknowledged),
    });
    while ((moments[0]?.atMs ?? atMs) < atMs - KEPT_MS) moments.shift();
    this.#tracks.delete(name);
    this.#tracks.set(name, { moments, entered, acknowledged });
    for (const stalest of this.#tracks.keys()) {
      if (this.#tracks.size <= 2 * MAX_TRACKED_QUEUES) break;
      this.#tracks.delete(stalest);
    }
  }
}
