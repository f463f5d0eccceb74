import type { Header } from "../../model/bundle.js";
import type { Cancel } from "../../model/clock.js";
import { DEAD_LETTERED, flowName, flowOf, laneName, numbersOf } from "../../model/flow.js";
import type { Flow, Void } from "../../model/flow.js";
import { MAX_SIGNAL_ITEMS } from "../../model/limits.js";
import { FAN_OUT } from "../../model/names.js";
import { common, Ranges, without } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import type { Inquiry } from "../../model/signal.js";
import type { Lane } from "../../queues/lane.js";
import { laneTarget } from "../router/divide-legs.js";
import type { ConfirmationParts } from "./parts.js";

/** Beyond this many, the oldest is forgotten, and its search begins again later. */
const MAX_WATCHES = 4096;
/** Longer than all the rounds of a search. */
const WATCH_MS = 30 * 60_000;

const ENTRIES_AT_ONCE = 256;
/** About ten times what it takes to read one, so that searches cannot take over a node with a long backlog. */
const REST_PER_ENTRY_MS = 0.2;

interface Watch {
  readonly id: string;
  readonly flow: Flow;
  readonly sought: Ranges;
  readonly seen: Ranges;
  readonly cancel: Cancel;
}

/** One reading of the lanes that some watches are about, and what is left of it. */
interface Pass {
  readonly watches: Set<Watch>;
  readonly stretches: { readonly lane: Lane; from: number; readonly end: number }[];
}

/** A node's part in the searches of origins: it looks for their numbers, and notes those that come meanwhile. */
export class Lookout {
  readonly #parts: ConfirmationParts;
  /** By flow. */
  readonly #watches = new Map<string, Watch>();
  /** By `lanesName`, the watches that wait for a pass to begin. All the origins that share a lane share its next pass. */
  readonly #waiting = new Map<string, Set<Watch>>();
  /** Likewise the passes under way. The next in turn comes first. */
  readonly #passes = new Map<string, Pass>();
  #isReading = false;

  constructor(parts: ConfirmationParts) {
    this.#parts = parts;
  }

  hear({ id, flow, numbers }: Inquiry): void {
    const known = this.#watches.get(flowName(flow));
    // A node that has restarted cannot say what came and went before that, so it says nothing.
    if (numbers.length === 0) return known?.id === id ? this.#report(known, true) : undefined;
    const [oldest] = this.#watches.size < MAX_WATCHES ? [] : this.#watches.values();
    this.#end(known ?? oldest);
    const cancel = this.#parts.context.clock.after(WATCH_MS, () => this.#end(watch));
    const watch: Watch = { id, flow, sought: new Ranges(numbers), seen: new Ranges(), cancel };
    this.#watches.set(flowName(flow), watch);
    for (const queue of this.#parts.queues)
      if (queue.kind === "transmit") see(watch, queue.voids.numbersOf(flow));
    this.#waiting.set(lanesName(flow), (this.#waiting.get(lanesName(flow)) ?? new Set<Watch>()).add(watch));
    if (!this.#isReading) this.#read();
  }

  sawEntry(header: Header): void {
    if (this.#watches.size === 0) return;
    for (const leg of header.legs) this.#saw(flowOf(header, leg), [numbersOf(header, leg)]);
  }

  sawVoid({ flow, numbers }: Void): void {
    this.#saw(flow, numbers);
  }

  #saw(flow: Flow, numbers: readonly Range[]): void {
    const watch = this.#watches.get(flowName(flow));
    if (watch) see(watch, numbers);
  }

  readonly #read = (): void => {
    for (const [name, watches] of this.#waiting) {
      const [first] = watches;
      if (this.#passes.has(name)) continue;
      this.#waiting.delete(name);
      if (first) this.#passes.set(name, { watches, stretches: this.#stretchesOf(first.flow) });
    }
    const [turn] = this.#passes;
    this.#isReading = turn !== undefined;
    if (!turn) return;
    const [name, pass] = turn;
    const { watches, stretches } = pass;
    const [stretch] = stretches;
    for (const watch of watches) {
      if (stretch && watch.seen.size < watch.sought.size) continue;
      watches.delete(watch);
      this.#report(watch, false);
    }
    const { clock } = this.#parts.context;
    this.#passes.delete(name);
    if (!stretch || watches.size === 0) return clock.soon(this.#read);
    this.#passes.set(name, pass);
    stretch.lane.look(stretch.from, ENTRIES_AT_ONCE, (entries) => {
      for (const { header } of entries) this.sawEntry(header);
      stretch.from = (entries.at(-1)?.position ?? Infinity) + 1;
      if (stretch.from >= stretch.end) stretches.shift();
      clock.after(entries.length * REST_PER_ENTRY_MS, this.#read);
    });
  };

  /** Whatever is put in a lane from now on is seen as it comes. */
  #stretchesOf(flow: Flow): Pass["stretches"] {
    const { queues } = this.#parts;
    const lanes = [...queues].flatMap((queue) =>
      queue.kind === "transmit" ? (queue.lane(laneTarget(queue, flow), flow.priority) ?? []) : [],
    );
    const stranded = queues.stranded.filter(
      ({ target, priority }) => lanesName({ ...target, priority }) === lanesName(flow),
    );
    return [...lanes, ...stranded].map((lane) => ({ lane, from: 0, end: lane.tail }));
  }

  #report(watch: Watch, again: boolean): void {
    const { context, ledger, signals, intake } = this.#parts;
    const { id, flow } = watch;
    if (again) this.#end(watch);
    intake((wake) => {
      if (!ledger.ready([flow], wake)) return false;
      this.#consultLedger(watch);
      const seen = atMost(MAX_SIGNAL_ITEMS, [...watch.seen]);
      context.committer.afterCommit(() => signals.send(flow.origin, { kind: "finding", id, seen, again }));
      return true;
    });
  }

  /** On the way, the ledger has what was dead-lettered here. The notice of that has been lost, and is sent again. */
  #consultLedger(watch: Watch): void {
    const { plan, ledger, queues } = this.#parts;
    const { flow, sought } = watch;
    const { numbers, accounted = numbers, lost } = ledger.accountOf(flow);
    const ended = [...without(common(sought, accounted), lost)];
    see(watch, ended);
    if (flow.node === plan.node || ended.length === 0) return;
    const predecessor = ledger.predecessorOf(flow);
    queues
      .towards(flow.node)
      ?.voids.add({ flow, reason: DEAD_LETTERED, numbers: ended, hops: 0, predecessor });
  }

  #end(watch: Watch | undefined): void {
    if (!watch) return;
    const { flow } = watch;
    watch.cancel();
    this.#watches.delete(flowName(flow));
    this.#waiting.get(lanesName(flow))?.delete(watch);
    this.#passes.get(lanesName(flow))?.watches.delete(watch);
  }
}

function see({ sought, seen }: Watch, numbers: Iterable<Range>): void {
  for (const { start, end } of common(numbers, sought)) seen.add(start, end);
}

/** The same for flows that may be in the same lanes. */
function lanesName(flow: Omit<Flow, "origin" | "run">): string {
  return laneName(flow.queue === FAN_OUT ? { node: "", queue: FAN_OUT } : flow, flow.priority);
}

/** The last covers all that do not fit. To claim too much only puts a verdict off, and too little would falsify it. */
function atMost(count: number, ranges: Range[]): Range[] {
  const [first, last] = [ranges[count - 1], ranges.at(-1)];
  return first && last ? [...ranges.slice(0, count - 1), { start: first.start, end: last.end }] : ranges;
}
