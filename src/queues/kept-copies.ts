import type { LaneRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { flowName } from "../model/flow.js";
import type { Flow } from "../model/flow.js";
import type { Range } from "../model/ranges.js";
import type { QueueContext } from "./context.js";
import type { Arrival, Entry } from "./entry.js";
import { Lane } from "./lane.js";
import type { Progress } from "./pace.js";

/** No queue has a name that begins so. */
const KEPT_PREFIX = "kept:";

const ENTRIES_PER_COMMIT = 256;

/** The name of the flow whose copies a lane holds, if it is such a lane. */
export function keptFlowOf(lane: string): string | undefined {
  return lane.startsWith(KEPT_PREFIX) ? lane.slice(KEPT_PREFIX.length) : undefined;
}

/** The numbers of a kept entry, which has one leg. */
export function keptNumbers({ header: { legs, count } }: Arrival): Range {
  const start = legs[0]?.first ?? 0;
  return { start, end: start + count };
}

/**
 * `keep_at_origin`: the bundles of one of this node's flows, in the order of their numbers. They are entries of a lane
 * that nobody reads in turn, so they share the blocks of what is sent, and verifying and repair apply to them.
 */
export class KeptCopies {
  readonly #context: QueueContext;
  readonly #lane: Lane;

  constructor(context: QueueContext, flow: Flow, record?: LaneRecord) {
    this.#context = context;
    this.#lane = new Lane(context, flow, flow.priority, record, KEPT_PREFIX + flowName(flow));
  }

  /** Messages. */
  get depth(): number {
    return this.#lane.depth;
  }

  get bytes(): number {
    return this.#lane.bytes;
  }

  append(arrival: Arrival): void {
    this.#lane.append(arrival);
    this.#lane.closeWindow();
  }

  remove(entry: Entry): void {
    this.#lane.remove(entry);
  }

  async lastNumber(): Promise<number> {
    const entry = await this.#firstFrom(this.#lane.tail - 1);
    return entry ? keptNumbers(entry).end - 1 : 0;
  }

  /**
   * Shows `visit` the entries that there are now, from the one that has `number` or follows it. One that it is
   * "waiting" on is shown again. Resolves when what the visits did is on disk.
   */
  async walk(number: number, visit: (entry: Entry, wake: () => void) => Progress): Promise<void> {
    const end = this.#lane.tail;
    const start = await this.#seek(number);
    const { committer } = this.#context;
    return new Promise((resolve) => {
      const stepFrom = (position: number, count: number): void =>
        this.#lane.look(position, count, (entries) => {
          for (const entry of entries) {
            const progress = entry.position < end ? visit(entry, () => stepFrom(entry.position, 1)) : "done";
            if (progress === "waiting") return;
            if (progress === "done") return committer.afterCommit(resolve);
          }
          const last = entries.at(-1);
          const more = Math.min(4 * count, ENTRIES_PER_COMMIT);
          committer.afterCommit(last ? () => stepFrom(last.position + 1, more) : resolve);
        });
      stepFrom(start, 4);
    });
  }

  async #seek(number: number): Promise<number> {
    let low = this.#lane.positionFrom(0) ?? 0;
    for (let high = number > 1 ? this.#lane.tail : low; low < high;) {
      const middle = Math.floor((low + high) / 2);
      const entry = await this.#firstFrom(middle);
      if (entry && keptNumbers(entry).end <= number) low = entry.position + 1;
      else high = middle;
    }
    return low;
  }

  #firstFrom(position: number): Promise<Entry | undefined> {
    return new Promise((resolve) => this.#lane.look(position, 1, ([entry]) => resolve(entry)));
  }
}
