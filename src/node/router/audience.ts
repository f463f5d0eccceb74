import type { Messages } from "../../model/block.js";
import type { Destination } from "../../model/bundle.js";
import { Content } from "../../model/content.js";
import type { Envelope } from "../../model/content.js";
import { HopmqError } from "../../model/errors.js";
import type { Expression } from "../../model/expression.js";
import { countedFrom, type Range, Ranges } from "../../model/ranges.js";
import type { Work } from "../../model/work.js";
import type { LocalBindings } from "../bindings/local-bindings.js";

/** The messages of a bundle that a filter lets through. */
interface Passed {
  readonly offsets: Ranges;
  /** Messages that it could not decide on, and why. */
  readonly undecided: Ranges;
  reason: HopmqError | undefined;
}

/** What one local queue gets of a bundle. */
export interface Portion extends Passed {
  /** The topic by which the queue was reached, or empty. */
  topic: string;
}

/** By queue. */
export type Audience = ReadonlyMap<string, Portion>;

export interface Publication extends Envelope {
  readonly topics: readonly string[];
}

/** The queues here that a fan-out leg leads to. A queue that is reached in several ways has one portion. */
export function* audienceOf(
  bindings: LocalBindings,
  publication: Publication,
  leg: Destination,
  messages: Messages,
): Work<Audience> {
  const count = messages.bodies.length;
  const portions = namedAudience(bindings, leg, count);
  const everything = allOf(count);
  let contents: Content[] | undefined;
  for (const topic of leg.subscribers ? publication.topics : []) {
    const results = new Map<Expression, Passed>();
    for (const { queue, filter } of bindings.subscribedTo(topic)) {
      if (filter && !results.has(filter)) {
        contents ??= messages.bodies.map((_, offset) => new Content(publication, messages, offset));
        results.set(filter, yield* applyFilter(filter, topic, contents));
      }
      const result = (filter && results.get(filter)) ?? everything;
      if (result.offsets.size + result.undecided.size > 0) give(portions, queue, topic, result);
      yield 1;
    }
    yield 1;
  }
  return portions;
}

/** The queues that a leg names. What has come for a name that is no longer with that queue is kept to be passed on. */
export function namedAudience(
  bindings: LocalBindings,
  { recipients = [] }: Destination,
  count: number,
): Map<string, Portion> {
  const portions = new Map<string, Portion>();
  for (const { queue, topic, name } of recipients) {
    const place = name === undefined || bindings.hasName(queue, name) ? queue : name;
    portions.set(place, { topic: portions.get(place)?.topic || topic, ...allOf(count) });
  }
  return portions;
}

/** For some of the messages, as a bundle of their own. */
export function audienceWithin(audience: Audience, range: Range): Audience {
  const shift = (portion: Portion): Portion => ({
    ...portion,
    offsets: countedFrom(portion.offsets, range),
    undecided: countedFrom(portion.undecided, range),
  });
  return new Map(Array.from(audience, ([queue, portion]) => [queue, shift(portion)]));
}

function nothing(): Passed {
  return { offsets: new Ranges(), undecided: new Ranges(), reason: undefined };
}

function allOf(count: number): Passed {
  return { offsets: new Ranges([{ start: 0, end: count }]), undecided: new Ranges(), reason: undefined };
}

/** Adds to a queue's portion. What reaches it in one way is no longer undecided in another. */
function give(
  portions: Map<string, Portion>,
  queue: string,
  topic: string,
  { offsets, undecided, reason }: Passed,
): void {
  const portion = portions.get(queue) ?? { topic, ...nothing() };
  for (const { start, end } of offsets) portion.offsets.add(start, end);
  for (const { start, end } of undecided) portion.undecided.add(start, end);
  if (portion.undecided.size > 0)
    for (const { start, end } of portion.offsets) portion.undecided.delete(start, end);
  portion.topic ||= topic;
  portion.reason ??= reason;
  portions.set(queue, portion);
}

function* applyFilter(filter: Expression, topic: string, contents: readonly Content[]): Work<Passed> {
  const result = nothing();
  for (const [offset, content] of contents.entries()) {
    try {
      if (filter.test(content, topic)) result.offsets.add(offset);
    } catch (error) {
      if (!(error instanceof HopmqError)) throw error;
      result.undecided.add(offset);
      result.reason = error;
    }
    yield filter.cost(content);
  }
  return result;
}
