import { PastFlowsRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { Header, Leg, Predecessor, Target } from "../../model/bundle.js";
import { flowName, flowOf, laneName, numbersOf, parseFlowName } from "../../model/flow.js";
import type { Flow, Void } from "../../model/flow.js";
import { MAX_OPEN_FLOWS, MAX_PRIORITY, PAST_FLOWS } from "../../model/limits.js";
import type { Log } from "../../model/log.js";
import { REPLIES } from "../../model/names.js";
import type { Extent } from "../../model/signal.js";
import { withCommas } from "../../model/text.js";
import type { QueueContext } from "../../queues/context.js";
import type { Arrival } from "../../queues/entry.js";
import { KeptCopies, keptFlowOf } from "../../queues/kept-copies.js";
import type { SavedState } from "../../queues/saved-state.js";
import type { Plan } from "../../routing/plan.js";
import { PREFIX } from "../../store/keys.js";
import { RecordCache } from "../../store/record-cache.js";
import { Keeping } from "./keeping.js";
import { OwnFlow } from "./own-flow.js";

/** Takes one hold on a bundle's block, and keeps a copy with it. */
export type Keeper = (arrival: Arrival) => void;

/**
 * The flows that this node has numbered for other nodes. One is _open_, and in memory, until it is accounted for and
 * has no copies. Of the others, each lane remembers the last few.
 */
export class OwnFlows implements Iterable<OwnFlow> {
  /** Called when a flow has new numbers. */
  grew: ((own: OwnFlow) => void) | undefined;
  readonly keeping: Keeping;
  readonly #context: QueueContext;
  readonly #plan: Plan;
  readonly #quietLog: Log;
  readonly #open = new Map<string, OwnFlow>();
  /** By lane, oldest first. */
  readonly #past: RecordCache<typeof PastFlowsRecordSchema, readonly Predecessor[]>;

  constructor(context: QueueContext, plan: Plan, quietLog: Log, saved: SavedState) {
    this.#context = context;
    this.#plan = plan;
    this.#quietLog = quietLog;
    this.keeping = new Keeping(plan.topology);
    this.#past = new RecordCache(context.committer, context.damage, {
      prefix: PREFIX.pastFlows,
      schema: PastFlowsRecordSchema,
      ifDamaged: "a restored destination may not learn what it has lost",
      read: (record) => record?.flows.map(({ run, last }) => ({ run, last: Number(last) })) ?? [],
      write: (flows) => ({ flows: flows.map(({ run, last }) => ({ run, last: BigInt(last) })) }),
    });
    for (const [name, record] of saved.ownFlows) this.#add(new OwnFlow(context, parseFlowName(name), record));
    for (const [lane, record] of saved.lanes) {
      const name = keptFlowOf(lane);
      if (name === undefined) continue;
      const own = this.#open.get(name) ?? this.#add(new OwnFlow(context, parseFlowName(name)));
      own.copies = new KeptCopies(context, own.flow, record);
    }
  }

  get(flow: Flow): OwnFlow | undefined {
    return this.#open.get(flowName(flow));
  }

  to(node: string): OwnFlow[] {
    return [...this].filter(({ flow }) => flow.node === node).sort((a, b) => a.openedAtMs - b.openedAtMs);
  }

  /** Undefined if there are too many already. */
  open(flow: Flow): OwnFlow | undefined {
    if (this.#open.size < MAX_OPEN_FLOWS || this.get(flow)) return this.#provide(flow);
    this.#quietLog.warn(
      { code: "LIMIT_REACHED" },
      `${withCommas(MAX_OPEN_FLOWS)} flows wait to be confirmed, so a loss in a further one may go unnoticed. ` +
        "Check the links that lead to their nodes.",
    );
    return undefined;
  }

  /** A bundle has been given new numbers. Returns what keeps its copies. */
  numbered(header: Header): Keeper[] {
    const keepers: Keeper[] = [];
    for (const leg of header.legs) {
      if (leg.node === this.#plan.node || leg.queue === REPLIES) continue;
      const flow = flowOf(header, leg);
      const isKept = this.keeping.keeps(leg);
      // Flows with copies are bounded by the limit on lanes.
      const own = isKept ? this.#provide(flow) : this.open(flow);
      if (!own) continue;
      own.last = Math.max(own.last, numbersOf(header, leg).end - 1);
      own.predecessor ??= leg.predecessor;
      if (isKept) keepers.push((arrival) => own.keep(withLeg(arrival, leg)));
      this.grew?.(own);
    }
    return keepers;
  }

  /** Dead letters go on under their old numbers. */
  revived(header: Header): void {
    for (const leg of header.legs) this.get(flowOf(header, leg))?.revived(numbersOf(header, leg));
  }

  voided({ flow, reason, numbers }: Void): void {
    if (flow.origin === this.#plan.node) this.get(flow)?.voided(reason, numbers);
  }

  /** Returns false if it has to read first: ask again from `wake`. */
  close({ flow, name, last }: OwnFlow, wake: () => void): boolean {
    const lane = laneName(flow, flow.priority);
    if (!this.#past.ready([lane], wake)) return false;
    const others = this.#past.get(lane).filter(({ run }) => run !== flow.run);
    this.#past.set(lane, [...others, { run: flow.run, last }].slice(-PAST_FLOWS));
    this.#open.delete(name);
    this.#context.committer.delete(PREFIX.ownFlow + name);
    return true;
  }

  /** The flows to these targets that are remembered, open ones first. If undefined, ask again from `wake`. */
  extents(targets: readonly Target[], wake: () => void): Extent[] | undefined {
    const lanes = targets.flatMap((target) =>
      Array.from({ length: MAX_PRIORITY + 1 }, (_, priority) => ({ ...target, priority })),
    );
    const nameOf = (lane: (typeof lanes)[number]): string => laneName(lane, lane.priority);
    if (!this.#past.ready(lanes.map(nameOf), wake)) return undefined;
    const names = new Set(lanes.map(nameOf));
    const past = lanes.flatMap((lane) =>
      this.#past
        .get(nameOf(lane))
        .map(({ run, last }) => ({ flow: { ...lane, origin: this.#plan.node, run }, last })),
    );
    const open = [...this].filter(({ flow }) => names.has(nameOf(flow)));
    return [...open.map(({ flow, last }) => ({ flow, last })), ...past.filter(({ flow }) => !this.get(flow))];
  }

  [Symbol.iterator](): Iterator<OwnFlow> {
    return this.#open.values();
  }

  #provide(flow: Flow): OwnFlow {
    return this.get(flow) ?? this.#add(new OwnFlow(this.#context, flow));
  }

  /** A node that is missing from the topology may be so by mistake, and its copies stay for as long as they would have. */
  #add(own: OwnFlow): OwnFlow {
    if (this.#plan.topology.nodes.has(own.flow.node)) own.keepMs = this.keeping.timeFor(own.flow);
    this.#open.set(own.name, own);
    own.save();
    return own;
  }
}

function withLeg(arrival: Arrival, leg: Leg): Arrival {
  return { ...arrival, header: { ...arrival.header, legs: [leg] } };
}
