import { HomesRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { HomesRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Leg } from "../model/bundle.js";
import { groupBy } from "../model/group-by.js";
import { MAX_PRIORITY } from "../model/limits.js";
import type { Plan } from "../routing/plan.js";
import { HOMES_KEY } from "../store/keys.js";
import { MAX_NODES } from "../topology/limits.js";
import type { QueueContext } from "./context.js";
import { splitLane } from "./split-lane.js";
import type { TransmitQueue } from "./transmit-queue.js";

/** The nodes that have a route, and as many again that a neighbour may name without. */
const MAX_HOMES = 2 * MAX_NODES;

interface Home {
  queue: TransmitQueue;
  /** While its legs are being moved. The older are there, and the newer still here. */
  movingTo: TransmitQueue | undefined;
}

/**
 * For each destination, the transmit queue whose shared lanes hold its legs. That is the one on its route, but
 * for a while after a change: legs have to be moved one by one, and new ones queue behind them until all have gone.
 *
 * A move is always finished before the next begins, and is kept on disk. So through any run of changes and
 * crashes, a destination's legs are in at most two places, and it is known which has the older.
 */
export class Homes {
  readonly #context: QueueContext;
  readonly #plan: Plan;
  readonly #queues: ReadonlyMap<string, TransmitQueue>;
  readonly #siding: TransmitQueue | undefined;
  readonly #homes = new Map<string, Home>();
  /** The destinations that are moving, or have to. */
  readonly #unsettled = new Set<string>();
  /** The queues that legs are being moved out of, and the priority that has been reached. The highest go first. */
  readonly #splitting = new Map<TransmitQueue, number>();

  /** `queues` is by neighbour. The `siding` is among them, and is on the route of every node that has no other. */
  constructor(
    context: QueueContext,
    plan: Plan,
    queues: ReadonlyMap<string, TransmitQueue>,
    siding: TransmitQueue | undefined,
    saved: HomesRecord | undefined,
  ) {
    this.#context = context;
    this.#plan = plan;
    this.#queues = queues;
    this.#siding = siding;
    for (const { neighbour, movingTo, nodes } of saved?.homes ?? []) {
      const [queue, next] = [queues.get(neighbour), queues.get(movingTo)];
      for (const node of nodes) if (queue) this.#homes.set(node, { queue, movingTo: next });
    }
  }

  /** Where a new leg goes. Undefined if there is nowhere. */
  of(node: string, priority: number): TransmitQueue | undefined {
    const home = this.#homes.get(node) ?? this.#putAside(node);
    if (!home?.movingTo) return home?.queue;
    return priority > (this.#splitting.get(home.queue) ?? MAX_PRIORITY) ? home.movingTo : home.queue;
  }

  /** Whether none of the legs has to be moved, or to wait for older ones that have. */
  mayLeave(queue: TransmitQueue, legs: readonly Leg[]): boolean {
    if (this.#unsettled.size === 0) return true;
    return legs.every(({ node }) => {
      const home = this.#unsettled.has(node) ? this.#homes.get(node) : undefined;
      return !home || (home.movingTo === queue && (this.#onRoute(node) ?? queue) === queue);
    });
  }

  /** Begins whatever moves the routes call for. */
  follow(changed = false): void {
    for (const node of this.#plan.routes.keys()) {
      const queue = this.#homes.has(node) ? undefined : this.#onRoute(node);
      if (queue) this.#homes.set(node, { queue, movingTo: undefined });
      changed ||= queue !== undefined;
    }
    const sources = new Set<TransmitQueue>();
    const isSidingEmpty = !this.#siding?.lanes.some((lane) => lane.isShared);
    this.#unsettled.clear();
    for (const [node, home] of this.#homes) {
      const onRoute = this.#onRoute(node);
      const isVacant = isSidingEmpty && home.queue === this.#siding;
      if (!home.movingTo && onRoute === home.queue && !isVacant) continue;
      changed = true;
      if (!home.movingTo && (!onRoute || onRoute === home.queue)) {
        this.#homes.delete(node);
        continue;
      }
      this.#unsettled.add(node);
      if (this.#splitting.has(home.queue)) continue;
      home.movingTo ??= onRoute;
      sources.add(home.queue);
    }
    if (changed) this.#save();
    const housed = new Map<TransmitQueue, string[]>(
      Array.from(this.#queues.values(), (queue) => [queue, []]),
    );
    for (const [node, { queue }] of this.#homes) housed.get(queue)?.push(node);
    for (const [queue, nodes] of housed) queue.house(nodes);
    for (const source of sources) this.#splitting.set(source, MAX_PRIORITY);
    for (const source of sources) this.#split(source, MAX_PRIORITY);
  }

  #onRoute(node: string): TransmitQueue | undefined {
    return this.#queues.get(this.#plan.routes.get(node)?.via ?? "") ?? this.#siding;
  }

  #putAside(node: string): Home | undefined {
    const queue = this.#siding;
    if (!queue || this.#homes.size >= MAX_HOMES) return undefined;
    const home = { queue, movingTo: undefined };
    this.#homes.set(node, home);
    this.#save();
    queue.house([...this.#homes].flatMap(([housed, each]) => (each.queue === queue ? housed : [])));
    return home;
  }

  #split(source: TransmitQueue, priority: number): void {
    this.#splitting.set(source, priority);
    if (priority < 0) return this.#context.clock.soon(() => this.#settle(source));
    const wayOf = ({ node }: Leg): TransmitQueue | undefined => {
      const home = this.#homes.get(node);
      return home?.queue === source ? home.movingTo : undefined;
    };
    splitLane(this.#context, { source, priority, wayOf }, () => this.#split(source, priority - 1));
  }

  #settle(source: TransmitQueue): void {
    this.#splitting.delete(source);
    for (const home of this.#homes.values()) {
      if (home.queue === source && home.movingTo) [home.queue, home.movingTo] = [home.movingTo, undefined];
    }
    this.follow(true);
  }

  #save(): void {
    this.#context.committer.put(HOMES_KEY, HomesRecordSchema, () => {
      const named = Array.from(this.#homes, ([node, { queue, movingTo }]) => ({
        node,
        neighbour: queue.shared.node,
        movingTo: movingTo?.shared.node ?? "",
      }));
      const alike = groupBy(named, ({ neighbour, movingTo }) => `${neighbour} ${movingTo}`);
      return { homes: alike.map((group) => ({ ...group[0], nodes: group.map(({ node }) => node) })) };
    });
  }
}
