import type { Links } from "../../link/links.js";
import type { ProbeWatcher, Signals } from "../../link/signals/signals.js";
import type { Address } from "../../model/address.js";
import { formatTarget, queueOf } from "../../model/bundle.js";
import type { Destination } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { laneName } from "../../model/flow.js";
import { FAN_OUT, REPLIES } from "../../model/names.js";
import type { Probe, Sighting } from "../../model/probe.js";
import { randomToken } from "../../model/random.js";
import type { Random } from "../../model/random.js";
import type { Signal } from "../../model/signal.js";
import { formatDuration } from "../../model/units.js";
import { Slicer } from "../../model/work.js";
import type { QueueContext } from "../../queues/context.js";
import type { Queues } from "../../queues/queues.js";
import { noRoute } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import type { Burst, Resolver, Stretch } from "../../routing/addresses/resolve.js";
import { priorityAt, priorityOn, topicSettingsIn } from "../../routing/addresses/topic-settings.js";
import { trusts } from "../../routing/transit.js";

export interface TracerParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly queues: Queues;
  readonly links: Links;
  readonly signals: Signals;
  readonly random: Random;
  /** It takes no turns from real messages. */
  readonly rehearser: Resolver;
}

/** trace.proto describes these two. */
export interface Station {
  readonly node: string;
  readonly roundTripMs: number;
  readonly sighting: Sighting;
}

export interface Trail {
  readonly destination: string;
  readonly stations: readonly Station[];
  readonly failure: HopmqError | undefined;
}

type View = Omit<Sighting, "kind" | "id" | "hop">;

/** Sends probes, and reports those that pass. */
export class Tracer implements ProbeWatcher {
  readonly #parts: TracerParts;
  /** By the id of their probe. */
  readonly #listeners = new Map<string, (from: string, sighting: Sighting) => void>();

  constructor(parts: TracerParts) {
    this.#parts = parts;
    parts.signals.watcher = this;
  }

  /** Where one message would go, and at what priority. Throws what a send of it would be refused with. */
  async resolve(
    address: Address,
    messages: Burst["messages"],
    chosen: number | undefined,
  ): Promise<{ legs: readonly Destination[]; priority: number }> {
    const { context, plan, rehearser } = this.#parts;
    const settingsOf = topicSettingsIn(plan.topology);
    const burst = {
      origin: plan.node,
      priority: priorityAt(address, chosen, settingsOf),
      messages,
      request: false,
    };
    const slicer = new Slicer<Burst, Stretch[]>(context.clock);
    const stretches = await new Promise<Stretch[]>((resolve) => {
      const advance = (): void => {
        const done = slicer.advance(burst, () => rehearser.resolve(address, burst), advance);
        if (done) resolve(done);
      };
      advance();
    });
    const way = stretches[0]?.way;
    if (way instanceof HopmqError) throw way;
    return { legs: way?.legs ?? [], priority: priorityOn(way?.onlyTopic, chosen, settingsOf) };
  }

  trace(leg: Destination, priority: number, waitMs: number): Promise<Trail> {
    const { context, signals, random } = this.#parts;
    const { clock } = context;
    const isShared = leg.queue === FAN_OUT || leg.queue === REPLIES;
    const probe: Probe = {
      kind: "probe",
      id: randomToken(random),
      lane: leg.queue,
      queue: isShared ? FAN_OUT : queueOf(leg),
      priority,
    };
    const leftAt = clock.now();
    const byHop = new Map<number, Station>();
    return new Promise((resolve) => {
      const inOrder = (): Station[] => [...byHop.values()].sort((a, b) => a.sighting.hop - b.sighting.hop);
      const finish = (): void => {
        cancel();
        this.#listeners.delete(probe.id);
        const stations = inOrder();
        resolve({ destination: leg.node, stations, failure: failureOf(stations, waitMs) });
      };
      const cancel = clock.after(waitMs, finish);
      this.#listeners.set(probe.id, (node, sighting) => {
        byHop.set(sighting.hop, { node, roundTripMs: clock.now() - leftAt, sighting });
        const furthest = inOrder().at(-1)?.sighting;
        if (furthest?.last && furthest.hop < byHop.size) finish();
      });
      signals.send(leg.node, probe);
    });
  }

  passing({ from, to, word }: Signal<Probe>, hop: number, refusal: HopmqError | undefined): void {
    const { plan, signals } = this.#parts;
    const isTold = from === plan.node || trusts(plan, from);
    const view = refusal ? deadEnd(refusal) : this.#viewOf(to, word);
    const withheld = !isTold && { depth: undefined, consumers: undefined };
    signals.send(from, { kind: "sighting", id: word.id, hop, ...view, ...withheld });
  }

  sighted({ from, word }: Signal<Sighting>): void {
    this.#listeners.get(word.id)?.(from, word);
  }

  #viewOf(destination: string, probe: Probe): View {
    return destination === this.#parts.plan.node ? this.#atTheEnd(probe) : this.#onTheWay(destination, probe);
  }

  #onTheWay(destination: string, { lane, priority }: Probe): View {
    const { plan, queues, links } = this.#parts;
    const next = plan.routes.get(destination)?.via ?? "";
    const [queue, link] = [queues.transmit(next), links.get(next)?.report];
    if (!queue || !link) return deadEnd(noRoute(plan, destination));
    const view = { queue: queue.name, next, depth: queue.depth, last: queue.consumers === 0 };
    if (link.state !== "up") {
      const state = `The link from ${plan.node} to ${next} has been ${link.state} for ${formatDuration(link.sinceMs)}`;
      return { ...view, obstacle: new HopmqError("UNREACHABLE", `${state}. ${link.reason}`.trimEnd()) };
    }
    const target = { node: destination, queue: lane };
    const pause = queue.paused.get(laneName(target, priority)) ?? queue.paused.get(formatTarget(target));
    if (pause === undefined) return view;
    return {
      ...view,
      obstacle: new HopmqError("QUEUE_FULL", `${next} has paused ${formatTarget(target)}: ${pause}.`),
    };
  }

  #atTheEnd({ queue: name }: Probe): View {
    const { context, plan, queues } = this.#parts;
    const view = { queue: formatTarget({ node: plan.node, queue: name }), next: "", last: true };
    if (name === FAN_OUT) return view;
    const queue = queues.local(name);
    if (!queue) return { ...view, depth: 0, consumers: 0, obstacle: queues.refusalToCreate(name) };
    const pause = context.pauses.reasonOf(queue.name);
    const obstacle = pause === undefined ? undefined : new HopmqError("QUEUE_FULL", `${pause}.`);
    return { ...view, depth: queue.depth + queue.held, consumers: queue.consumers, obstacle };
  }
}

function deadEnd(obstacle: HopmqError): View {
  return { queue: "", next: "", obstacle, last: true };
}

function failureOf(stations: readonly Station[], waitMs: number): HopmqError | undefined {
  const obstacle = stations.find(({ sighting }) => sighting.obstacle)?.sighting.obstacle;
  const furthest = stations.at(-1);
  if (obstacle || !furthest || furthest.sighting.last) return obstacle;
  const cause = `The probe left ${furthest.node} for ${furthest.sighting.next}, and nothing came back within ${formatDuration(waitMs)}`;
  return new HopmqError("TIMEOUT", `${cause}. That node may be frozen, or the line to it dead or slow.`);
}
