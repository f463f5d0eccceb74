import type { Cancel, Clock } from "../../model/clock.js";
import { isErrandWord } from "../../model/errand.js";
import type { CallWord, Part } from "../../model/errand.js";
import type { HopmqError } from "../../model/errors.js";
import { flowName } from "../../model/flow.js";
import type { Probe, Sighting } from "../../model/probe.js";
import type { FlowWord, Signal, Word } from "../../model/signal.js";
import { MiB } from "../../model/units.js";
import { noRoute } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import { transitRefusal } from "../../routing/transit.js";

/** Beyond this for one neighbour, the oldest are dropped. Their senders ask again. */
const MAX_WAITING_BYTES = 2 * MiB;

/** What an operator asks is dropped once it has waited this long for a link, so that nothing begins when nobody expects it. */
const CALL_LIFETIME_MS = 10_000;

interface Waiting {
  readonly signal: Signal;
  readonly bytes: number;
  readonly until: number;
}

interface Outbox {
  /** By topic, oldest first. */
  readonly waiting: Map<string, Waiting>;
  bytes: number;
  reader?: (() => void) | undefined;
}

/** Whoever speaks for this node's flows. */
export interface Hearer {
  hear(signal: Signal<FlowWord>): void;
  /** A session with this neighbour has begun. */
  linked(neighbour: string): void;
}

/** Whoever runs this node's errands. */
export interface Courier {
  hear(signal: Signal<CallWord>): void;
  /** It is dropped here. The obstacle is a neighbour with which there is no session, or else says what it is. */
  stranded(signal: Signal<Part>, obstacle: string | HopmqError): void;
}

/** Whoever traces routes for this node. */
export interface ProbeWatcher {
  /** A probe is here, after `hop` other nodes. With a `refusal` it may not go on. */
  passing(signal: Signal<Probe>, hop: number, refusal: HopmqError | undefined): void;
  sighted(signal: Signal<Sighting>): void;
}

/**
 * Carries signals along the routes. They wait for a link in memory only, where a newer one on the same topic takes
 * the place of an older. So an outage of any length leaves one statement for each flow, which goes when it ends.
 * Those of errands wait for no link that is down.
 */
export class Signals {
  hearer: Hearer | undefined;
  courier: Courier | undefined;
  watcher: ProbeWatcher | undefined;
  readonly #plan: Plan;
  readonly #clock: Clock;
  /** By neighbour. */
  readonly #outboxes = new Map<string, Outbox>();

  constructor(plan: Plan, clock: Clock) {
    this.#plan = plan;
    this.#clock = clock;
    for (const name of plan.neighbours.keys()) this.#outboxes.set(name, { waiting: new Map(), bytes: 0 });
    plan.onChange(() => this.#followRoutes());
  }

  send(to: string, word: Word): void {
    const signal = { from: this.#plan.node, to, way: [], word };
    if (word.kind === "probe") this.watcher?.passing({ ...signal, word }, 0, undefined);
    if (to === signal.from) this.#clock.soon(() => this.#deliver(signal));
    else this.#post(signal);
  }

  /** Takes one from a neighbour. */
  receive(signal: Signal): void {
    const { node } = this.#plan;
    const { to, word } = signal;
    const way = [...signal.way, node];
    const refusal = to === node ? undefined : transitRefusal(this.#plan, to, way.length + 1);
    if (word.kind === "probe") this.watcher?.passing({ ...signal, word }, way.length, refusal);
    if (to === node) this.#deliver(signal);
    else if (refusal) this.#strand(signal, refusal);
    else this.#post({ ...signal, way });
  }

  /** `reader` is called whenever there may be something to take for this neighbour. */
  attach(neighbour: string, reader: () => void): Cancel {
    const outbox = this.#outboxes.get(neighbour);
    if (outbox) outbox.reader = reader;
    this.hearer?.linked(neighbour);
    return () => {
      if (outbox?.reader === reader) outbox.reader = undefined;
    };
  }

  /** The oldest for a neighbour, up to about `bytes`. */
  take(neighbour: string, bytes: number): Signal[] {
    const outbox = this.#outboxes.get(neighbour);
    const taken: Signal[] = [];
    if (!outbox) return taken;
    let left = bytes;
    for (const [topic, waiting] of outbox.waiting) {
      if (left <= 0) break;
      remove(outbox, topic);
      if (waiting.until < this.#clock.now()) continue;
      taken.push(waiting.signal);
      left -= waiting.bytes;
    }
    return taken;
  }

  #deliver({ word, ...rest }: Signal): void {
    if (!isErrandWord(word)) this.hearer?.hear({ ...rest, word });
    else if (word.kind === "sighting") this.watcher?.sighted({ ...rest, word });
    else if (word.kind !== "probe") this.courier?.hear({ ...rest, word });
  }

  #strand({ word, ...rest }: Signal, obstacle: string | HopmqError): void {
    if (word.kind === "part") this.courier?.stranded({ ...rest, word }, obstacle);
  }

  #post(signal: Signal, until = this.#clock.now() + lifetimeOf(signal.word)): void {
    const via = this.#plan.routes.get(signal.to)?.via ?? "";
    const outbox = this.#outboxes.get(via);
    if (!outbox?.reader && isErrandWord(signal.word))
      return this.#strand(signal, outbox ? via : noRoute(this.#plan, signal.to));
    if (!outbox) return;
    const [topic, bytes] = [topicOf(signal), bytesOf(signal)];
    remove(outbox, topic);
    outbox.waiting.set(topic, { signal, bytes, until });
    outbox.bytes += bytes;
    for (const oldest of outbox.waiting.keys()) {
      if (outbox.bytes <= MAX_WAITING_BYTES) break;
      remove(outbox, oldest);
    }
    outbox.reader?.();
  }

  #followRoutes(): void {
    for (const [neighbour, outbox] of this.#outboxes) {
      for (const [topic, { signal, until }] of outbox.waiting) {
        if (this.#plan.routes.get(signal.to)?.via === neighbour) continue;
        remove(outbox, topic);
        this.#post(signal, until);
      }
    }
  }
}

function remove(outbox: Outbox, topic: string): void {
  outbox.bytes -= outbox.waiting.get(topic)?.bytes ?? 0;
  outbox.waiting.delete(topic);
}

function lifetimeOf(word: Word): number {
  return isErrandWord(word) || (word.kind === "call" && word.queues.length > 0) ? CALL_LIFETIME_MS : Infinity;
}

function topicOf({ from, to, word }: Signal): string {
  const subject = "flow" in word ? flowName(word.flow) : word.id;
  const topic = `${word.kind} ${from} ${to} ${subject}`;
  if (word.kind === "part") return `${topic} ${word.offset}`;
  return word.kind === "sighting" ? `${topic} ${word.hop}` : topic;
}

/** Roughly, in memory and on the wire. */
function bytesOf({ way, word }: Signal): number {
  const lists = Object.values(word).filter((value) => Array.isArray(value));
  return lists.reduce(
    (sum, { length }) => sum + 48 * length,
    192 + 48 * way.length + (word.kind === "part" ? word.bytes.length : 0),
  );
}
