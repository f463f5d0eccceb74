import type { Target } from "../../model/bundle.js";
import { flowOf } from "../../model/flow.js";
import { HopmqError } from "../../model/errors.js";
import type { Entry } from "../../queues/entry.js";
import type { Lane } from "../../queues/lane.js";
import type { Progress } from "../../queues/pace.js";
import type { Queues } from "../../queues/queues.js";
import type { Chooser } from "../../routing/addresses/chooser.js";

/** A lane to which this run has given messages for a service or a name. */
interface Assignment {
  readonly lane: Lane;
  /** The entries before this position have been looked at. */
  examined: number;
}

const ENTRIES_AT_ONCE = 64;

/**
 * Takes back what waits here for a provider that can no longer be reached, or for where a name no longer is.
 *
 * It takes only what is certain never to have left: what this run numbered and has not begun to send. Anything else
 * may have arrived already, and would be processed twice.
 */
export class Recalls {
  readonly #run: string;
  readonly #queues: Queues;
  readonly #chooser: Chooser;
  /** By address, and then by lane. */
  readonly #assignments = new Map<string, Map<Lane, Assignment>>();

  constructor(run: string, queues: Queues, chooser: Chooser) {
    this.#run = run;
    this.#queues = queues;
    this.#chooser = chooser;
  }

  /** The addresses of which something may have to be recalled. */
  get addresses(): Iterable<string> {
    return this.#assignments.keys();
  }

  /** Messages have been put in the lane of `target`, whose queue is their address. */
  assigned(target: Target, priority: number): void {
    const lane = this.#queues.towards(target.node)?.lane(target, priority);
    const lanes = this.#assignments.get(target.queue) ?? new Map<Lane, Assignment>();
    if (lane && !lanes.has(lane)) this.#assignments.set(target.queue, lanes.set(lane, { lane, examined: 0 }));
  }

  has(address: string): boolean {
    return this.#assignments.has(address);
  }

  /** The lanes of an address that are to be recalled now. */
  due(address: string): Lane[] {
    const assignments = this.#assignments.get(address);
    for (const { lane, examined } of assignments?.values() ?? []) {
      if (lane.depth === 0 || Math.max(examined, lane.untouched) >= lane.tail) assignments?.delete(lane);
    }
    if (assignments?.size === 0) this.#assignments.delete(address);
    if (!assignments?.size) return [];
    const usable = new Set(this.#chooser.candidates(address, true).map(({ node }) => node));
    return [...assignments.keys()].filter(({ target }) => !usable.has(target.node));
  }

  /** Moves some of what is due into this node's own queue for the address. No block is copied. */
  step(address: string, wake: () => void): Progress {
    const [lane] = this.due(address);
    const assignment = lane && this.#assignments.get(address)?.get(lane);
    if (!assignment) return "done";
    const { tail } = lane;
    lane.look(Math.max(assignment.examined, lane.untouched), ENTRIES_AT_ONCE, (entries) => {
      if (this.due(address).includes(lane)) {
        for (const entry of entries) this.#recall(lane, entry);
        assignment.examined = (entries.at(-1)?.position ?? tail - 1) + 1;
      }
      wake();
    });
    return "waiting";
  }

  #recall(lane: Lane, entry: Entry): void {
    const { target } = lane;
    const outbound = this.#queues.towards(target.node)?.outbound(target, lane.priority);
    const isOurs = flowOf(entry.header, target).run === this.#run && !entry.header.repeat;
    if (!isOurs || entry.position < lane.untouched || outbound?.lane !== lane) return;
    const waiting = this.#queues.provide(target.queue);
    if (waiting instanceof HopmqError) return;
    outbound.recall(entry);
    waiting.append({ ...entry, header: { ...entry.header, legs: [] } });
  }
}
