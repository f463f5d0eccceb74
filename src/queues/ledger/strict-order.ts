import assert from "node:assert";
import { PassedRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { Cancel } from "../../model/clock.js";
import { flowName, laneName } from "../../model/flow.js";
import type { Flow } from "../../model/flow.js";
import { MAX_ORDERED_RUNS } from "../../model/limits.js";
import type { Log } from "../../model/log.js";
import { Ranges } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import { PREFIX } from "../../store/keys.js";
import { RecordCache } from "../../store/record-cache.js";
import type { QueueContext } from "../context.js";
import type { Arrival } from "../entry.js";
import type { LocalQueue } from "../local-queue.js";
import { pace } from "../pace.js";
import type { Progress } from "../pace.js";
import type { Queues } from "../queues.js";
import type { SavedState } from "../saved-state.js";
import { Hold, numberOf, parseHeldLane } from "./hold.js";
import type { Gap, Ledger } from "./ledger.js";

/** A wait is saved this often, or ten times in all if that is more. A crash forgets no more of it. */
const SAVE_WAIT_MS = 60_000;

/** Numbers that have to be accounted for before a message may enter its queue. */
interface Stretch extends Range {
  readonly flow: Flow;
}

interface Held {
  readonly queue: LocalQueue;
  readonly hold: Hold;
  releasing: boolean;
  /** A later run's messages have waited behind these for long enough. */
  hurried: boolean;
  cancelTimer?: Cancel | undefined;
}

/**
 * `order: strict`. A message enters such a queue once the ledger accounts for every number before it, in its own
 * flow and in those of its origin's earlier runs. Until then it is in a hold.
 */
export class StrictOrder {
  readonly #context: QueueContext;
  readonly #ledger: Ledger;
  readonly #log: Log;
  /**
   * By flow and then by queue, the number below which the queue waits for nothing. It is 1 once the earlier runs
   * are done with, and goes higher only when a gap times out.
   */
  readonly #passed: RecordCache<typeof PassedRecordSchema, Map<string, number>>;
  /** By `seriesOf` their flows. */
  readonly #held = new Map<string, Map<Hold, Held>>();

  constructor(context: QueueContext, ledger: Ledger, log: Log) {
    this.#context = context;
    this.#ledger = ledger;
    this.#log = log;
    this.#passed = new RecordCache(context.committer, context.damage, {
      prefix: PREFIX.passed,
      schema: PassedRecordSchema,
      ifDamaged: "a strict queue may wait again for what it had given up",
      read: (record) => new Map(Object.entries(record?.numbers ?? {}).map(([name, n]) => [name, Number(n)])),
      write: (numbers) => ({
        numbers: Object.fromEntries([...numbers].map(([name, n]) => [name, BigInt(n)])),
      }),
    });
  }

  /** Takes over the holds that an earlier run left. */
  restore(queues: Queues, { lanes, holds }: SavedState): void {
    const unused = new Set(holds.keys());
    for (const [name, lane] of lanes) {
      const parsed = parseHeldLane(name);
      const queue = parsed && queues.local(parsed.queue);
      if (!queue) continue;
      const hold = this.#holdOf(queue, parsed.flow);
      hold.restore(parsed.serial, lane, holds.get(hold.name));
      unused.delete(hold.name);
    }
    for (const name of unused) this.#context.committer.delete(PREFIX.hold + name);
    for (const series of this.#held.values()) for (const held of series.values()) this.#release(held);
  }

  /** Whether `append` can tell at once if a message of this flow is in order. If not, ask again from `wake`. */
  ready(queues: readonly LocalQueue[], flow: Flow, wake: () => void): boolean {
    // It may take several reads, and the caller would open the block again for each.
    const readOn = (): void => {
      if (this.ready(queues, flow, wake)) wake();
    };
    return queues.every((queue) => !isStrict(queue) || this.#before(queue, flow, 1, readOn) !== undefined);
  }

  /** Gives a queue messages that the ledger has just taken in, or holds them back. `review` has to follow. */
  append(queue: LocalQueue, flow: Flow, arrival: Arrival): void {
    if (!isStrict(queue)) return queue.append(arrival);
    const number = numberOf(arrival);
    const before = queue.holds.has(flowName(flow)) ? undefined : this.#before(queue, flow, number, () => {});
    if (before && !this.#obstacle(queue, flow, before)) return queue.append(arrival);
    const hold = this.#holdOf(queue, flow);
    hold.add(arrival);
    this.#context.logbook.note(arrival.header, arrival.offsets, { event: "held", queue: queue.name });
    queue.advance();
    const { timedUpTo } = hold;
    if (timedUpTo === 0 || this.#ledger.firstGap(flow, { start: timedUpTo, end: number })) hold.time(number);
  }

  /** Releases whatever may have been waiting for this flow. */
  review(flow: Flow): void {
    if (this.#held.size === 0) return;
    for (const held of this.#held.get(seriesOf(flow))?.values() ?? []) this.#release(held);
  }

  #holdOf(queue: LocalQueue, flow: Flow): Hold {
    const known = queue.holds.get(flowName(flow));
    if (known) return known;
    const hold = new Hold(this.#context, queue.target, flow, {
      changed: () => {
        queue.advance();
        this.review(flow);
      },
      expired: (entry) => queue.fates.bury(entry),
    });
    const series = this.#held.get(seriesOf(flow)) ?? new Map<Hold, Held>();
    series.set(hold, { queue, hold, releasing: false, hurried: false });
    this.#held.set(seriesOf(flow), series);
    queue.holds.set(flowName(flow), hold);
    return hold;
  }

  /** What comes before a number, the oldest run first. If undefined, it is being read: ask again from `wake`. */
  #before(queue: LocalQueue, own: Flow, number: number, wake: () => void): Stretch[] | undefined {
    const stretches: Stretch[] = [];
    for (let [flow, end] = [own, number]; stretches.length < MAX_ORDERED_RUNS;) {
      const name = flowName(flow);
      if (!this.#ledger.ready([flow], wake) || !this.#passed.ready([name], wake)) return undefined;
      const passed = this.#passed.get(name).get(queue.target.queue);
      stretches.unshift({ flow, start: passed ?? 1, end });
      const predecessor = passed === undefined ? this.#ledger.predecessorOf(flow) : undefined;
      if (!predecessor) break;
      // No origin says so, but runs that follow each other would wait for each other for good.
      if (predecessor.run === own.run) return stretches.slice(-1);
      [flow, end] = [{ ...flow, run: predecessor.run }, predecessor.last + 1];
    }
    return stretches;
  }

  /** The earliest thing that a message has to wait for: a gap, or the hold of an earlier run. */
  #obstacle(queue: LocalQueue, own: Flow, before: readonly Stretch[]): Gap | Hold | undefined {
    for (const stretch of before) {
      const { flow } = stretch;
      const earlier = flow === own ? undefined : queue.holds.get(flowName(flow));
      const obstacle = earlier ?? this.#ledger.firstGap(flow, stretch);
      if (obstacle) return obstacle;
    }
    if (before.length > 1) this.#pass(queue, own, 1);
    return undefined;
  }

  #pass(queue: LocalQueue, flow: Flow, number: number): void {
    const name = flowName(flow);
    this.#passed.set(name, this.#passed.get(name).set(queue.target.queue, number));
  }

  #release(held: Held): void {
    if (held.releasing) return;
    held.releasing = true;
    void pace(this.#context.committer, (wake) => {
      const progress = this.#step(held, wake);
      if (progress === "done") held.releasing = false;
      return progress;
    });
  }

  #step(held: Held, wake: () => void): Progress {
    const { queue, hold } = held;
    if (hold.isPurging) return "done";
    if (hold.depth === 0) return this.#end(held);
    const head = hold.head(wake);
    const before = head && this.#before(queue, hold.flow, head.number, wake);
    if (!head || !before) return "waiting";
    const obstacle = this.#obstacle(queue, hold.flow, before);
    if (!obstacle) {
      hold.release(head);
      this.#context.logbook.note(head.entry.header, head.entry.offsets, {
        event: "released",
        queue: queue.name,
      });
      queue.append(head.entry);
      return "more";
    }
    hold.stoppedAt(head.number);
    hold.gap = obstacle instanceof Hold ? obstacle.gap : obstacle;
    // A queue that is no longer strict waits for nothing.
    const { gapTimeoutMs = 0 } = queue.settings;
    if (!held.hurried && hold.waitedMs < gapTimeoutMs) return this.#rest(held, gapTimeoutMs);
    if (obstacle instanceof Hold) return this.#hurry(obstacle);
    this.#giveUp(queue, obstacle, hold.waitedMs);
    return "more";
  }

  #rest(held: Held, gapTimeoutMs: number): Progress {
    const leftMs = Math.ceil(gapTimeoutMs - held.hold.waitedMs);
    held.cancelTimer ??= this.#context.clock.after(Math.min(leftMs, gapTimeoutMs / 10, SAVE_WAIT_MS), () => {
      held.cancelTimer = undefined;
      held.hold.save();
      this.#release(held);
    });
    return "done";
  }

  /** The end of that hold wakes those that are behind it. */
  #hurry(earlier: Hold): Progress {
    const held = this.#held.get(seriesOf(earlier.flow))?.get(earlier);
    assert(held, "a hold is not in its series");
    held.hurried = true;
    this.#context.clock.soon(() => this.#release(held));
    return "done";
  }

  #giveUp(queue: LocalQueue, gap: Gap, waitedMs: number): void {
    const { origin, run } = gap.flow;
    this.#pass(queue, gap.flow, gap.end);
    queue.tally.gapTimedOut();
    const numbers = `${gap.end - gap.start === 1 ? "number" : "numbers"} ${new Ranges([gap]).toString()}`;
    this.#log.warn(
      { queue: queue.name, origin, waitedMs: Math.floor(waitedMs) },
      `${queue.name} has waited long enough for ${numbers} of run ${run} of ${origin}, and goes on. ` +
        "Whatever of that still comes will be out of order.",
    );
  }

  #end({ queue, hold, cancelTimer }: Held): Progress {
    const series = this.#held.get(seriesOf(hold.flow));
    if (!series?.delete(hold)) return "done";
    if (series.size === 0) this.#held.delete(seriesOf(hold.flow));
    cancelTimer?.();
    queue.holds.delete(flowName(hold.flow));
    this.#context.clock.soon(() => this.review(hold.flow));
    return "done";
  }
}

function isStrict({ settings }: LocalQueue): boolean {
  return settings.gapTimeoutMs !== undefined;
}

/** What the flows of one origin down one lane share, from run to run. */
function seriesOf(flow: Flow): string {
  return `${laneName(flow, flow.priority)}/${flow.origin}`;
}
