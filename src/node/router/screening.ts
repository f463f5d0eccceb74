import { decodeBlock } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import { formatTarget, queueOf } from "../../model/bundle.js";
import type { Bundle, Destination, Target } from "../../model/bundle.js";
import type { Clock } from "../../model/clock.js";
import { Content } from "../../model/content.js";
import type { Envelope } from "../../model/content.js";
import { HopmqError } from "../../model/errors.js";
import { countedFrom, Ranges } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import { quote } from "../../model/text.js";
import { Slicer } from "../../model/work.js";
import type { Work } from "../../model/work.js";
import type { Plan } from "../../routing/plan.js";
import type { Accept } from "../../topology/topology.js";
import type { Audience } from "./audience.js";

/** Messages that a typed queue does not accept, all for one reason. */
export interface Rejects {
  readonly offsets: Ranges;
  readonly reason: HopmqError;
}

/** By queue. */
export type Screening = ReadonlyMap<string, readonly Rejects[]>;

/** The local queues that messages are for, each with the topic by which it was reached. */
export type Entrants = Iterable<readonly [queue: string, by: { readonly topic: string }]>;

/** The queues on `node` that legs lead to. `audience` is that of their fan-out leg, if they have one. */
export function entrantsOf(
  node: string,
  { legs, topics }: { legs: readonly Destination[]; topics: readonly string[] },
  audience: Audience | undefined,
): Entrants {
  const leg = legs.find((each) => each.node === node);
  return audience ?? (leg ? [[queueOf(leg), { topic: topics[0] ?? "" }]] : []);
}

/** Tests messages against the `accept` of those of their queues that have one. */
export function* screen(
  { node, settings }: Plan,
  entrants: Entrants,
  envelope: Envelope,
  messages: Messages,
): Work<Screening | undefined> {
  let screening: Map<string, Rejects[]> | undefined;
  let contents: Content[] | undefined;
  for (const [queue, { topic }] of entrants) {
    const accept = settings.queues.get(queue)?.accept;
    if (!accept) continue;
    contents ??= messages.bodies.map((_, offset) => new Content(envelope, messages, offset));
    const faults = new Map<string, Ranges>();
    for (const [offset, content] of contents.entries()) {
      const fault = faultOf(accept, content, topic);
      if (fault !== undefined) {
        const offsets = faults.get(fault) ?? new Ranges();
        offsets.add(offset);
        faults.set(fault, offsets);
      }
      yield accept.where?.cost(content) ?? 1;
    }
    const rejects = Array.from(faults, ([fault, offsets]) => ({
      offsets,
      reason: new HopmqError("INVALID", `${queue}@${node} does not accept this message. ${fault}`),
    }));
    (screening ??= new Map()).set(queue, rejects);
  }
  return screening;
}

/** Screens a bundle that is looked at afresh after every slice, for whichever of several places it may go to. */
export class Screener {
  readonly #plan: Plan;
  readonly #slicer: Slicer<object, Screening>;
  #current = { name: "" };

  constructor(plan: Plan, clock: Clock) {
    this.#plan = plan;
    this.#slicer = new Slicer(clock);
  }

  /** If undefined, it is not finished: ask again from `wake`. */
  advance({ header, block }: Bundle, places: readonly Target[], wake: () => void): Screening | undefined {
    const plan = this.#plan;
    const typed = places.filter(
      ({ node, queue }) => node === plan.node && plan.settings.queues.get(queue)?.accept,
    );
    if (typed.length === 0) return new Map();
    const name = [header.origin, header.run, header.firstId, header.count, ...typed.map(formatTarget)].join();
    if (this.#current.name !== name) this.#current = { name };
    function* work(): Work<Screening> {
      const entrants = typed.map(({ queue }) => [queue, { topic: "" }] as const);
      return (yield* screen(plan, entrants, header, decodeBlock(block))) ?? new Map();
    }
    return this.#slicer.advance(this.#current, work, wake);
  }
}

/** For some of the messages, as a bundle of their own. */
export function screeningWithin(screening: Screening, range: Range): Screening {
  const shift = ({ offsets, reason }: Rejects): Rejects => ({ offsets: countedFrom(offsets, range), reason });
  return new Map(Array.from(screening, ([queue, rejects]) => [queue, rejects.map(shift)]));
}

function faultOf({ contentTypes, where }: Accept, content: Content, topic: string): string | undefined {
  const contentType = content.properties?.contentType ?? "";
  if (contentTypes.length > 0 && !contentTypes.some((accepted) => isOfType(contentType, accepted))) {
    const has = contentType === "" ? "It has no content type" : `Its content type is ${quote(contentType)}`;
    return `${has}, and the queue takes ${contentTypes.join(" or ")}.`;
  }
  try {
    return !where || where.test(content, topic) ? undefined : `It does not pass ${quote(where.text)}.`;
  } catch (error) {
    if (error instanceof HopmqError) return error.message;
    throw error;
  }
}

/** Case, and parameters such as a charset, do not count. */
function isOfType(contentType: string, accepted: string): boolean {
  const essence = (contentType.split(";", 1)[0] ?? "").trim().toLowerCase();
  return accepted.endsWith("/*") ? essence.startsWith(accepted.slice(0, -1)) : essence === accepted;
}
