import { propertiesAt } from "../../model/block.js";
import type { Target } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { DEFAULT_PRIORITY } from "../../model/limits.js";
import { Ranges } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import { Slicer } from "../../model/work.js";
import type { Work } from "../../model/work.js";
import type { Resolver } from "../../routing/addresses/resolve.js";
import { KeyedBurst } from "../origin/keyed-burst.js";
import type { Origin, OriginParts } from "../origin/origin.js";
import { isBatch } from "../origin/part.js";
import type { Batch, Part } from "../origin/part.js";
import { joinAlike, type Acceptance, type Submission, type Verdict } from "../origin/submission.js";
import { audienceWithin } from "../router/audience.js";
import { screeningWithin } from "../router/screening.js";

/** A submission, and where each stretch of its messages goes. */
export interface Division {
  readonly submission: Submission;
  readonly stretches: readonly Part[];
  readonly keyed: KeyedBurst | undefined;
}

const PASSED_OVER: Verdict = { count: 1, recipients: 0, refusal: undefined };

/** The origin, for several submissions that have to enter in one commit: all the waiting first, and then no refusal. */
export class JointOrigin {
  readonly #origin: Origin;
  readonly #parts: OriginParts;
  readonly #divider: Slicer<readonly Submission[], Division[]>;
  readonly #divided = new WeakMap<readonly Submission[], Division[]>();

  constructor(origin: Origin, parts: OriginParts) {
    this.#origin = origin;
    this.#parts = parts;
    this.#divider = new Slicer(parts.context.clock);
  }

  /** Changes nothing but whose turn it is with the `resolver`. If undefined, ask again from `wake`. */
  divide(
    submissions: readonly Submission[],
    wake: () => void,
    resolver = this.#parts.resolver,
  ): Division[] | undefined {
    const divisions =
      this.#divided.get(submissions) ??
      this.#divider.advance(submissions, () => this.#divide(submissions, resolver), wake);
    if (!divisions || this.#ready(divisions, wake)) return divisions;
    this.#divided.set(submissions, divisions);
    return undefined;
  }

  /**
   * Sends what was divided in this tick, but for the offsets of each that are `omitted`. The verdicts are for the
   * messages of one division after the other.
   */
  send(divisions: readonly Division[], omitted: readonly (Ranges | undefined)[] = []): Acceptance {
    const countOf = ({ submission }: Division): number => submission.messages.bodies.length;
    const firstId = this.#origin.giveIds(divisions.reduce((sum, division) => sum + countOf(division), 0));
    let nextId = firstId;
    const verdicts = divisions.flatMap((division, index) => {
      const ownId = nextId;
      nextId += countOf(division);
      return division.stretches.flatMap((stretch) =>
        this.#sendStretch(division, stretch, ownId, omitted[index]),
      );
    });
    return { firstId, verdicts: joinAlike(verdicts) };
  }

  *#divide(submissions: readonly Submission[], resolver: Resolver): Work<Division[]> {
    const { keys, plan } = this.#parts;
    const divisions: Division[] = [];
    for (const submission of submissions) {
      const stretches = yield* this.#origin.divide(submission, undefined, resolver);
      const keyed = KeyedBurst.of(keys, plan.node, submission.address, submission.messages);
      divisions.push({ submission, stretches, keyed });
      yield 1;
    }
    return divisions;
  }

  /** Asks for all records of a kind at once: a read for each submission would come back here as many times. */
  #ready(divisions: readonly Division[], wake: () => void): boolean {
    const { context, keys, numbering } = this.#parts;
    const digests = divisions.flatMap(({ keyed }) => keyed?.digests ?? []);
    if (!context.latest.ready(wake) || !keys.ready(digests, wake)) return false;
    const byPriority = new Map<number, Target[]>();
    for (const stretch of divisions.flatMap(({ stretches }) => stretches)) {
      if (!isBatch(stretch)) continue;
      const targets = byPriority.get(stretch.priority) ?? [];
      byPriority.set(stretch.priority, targets);
      // Only the flow of a single queue is read on demand, and that is the only leg of its messages.
      targets.push(...stretch.way.legs.slice(0, 1));
    }
    return [...byPriority].every(([priority, targets]) => numbering.ready(targets, priority, wake));
  }

  #sendStretch(division: Division, stretch: Part, firstId: number, omitted: Ranges | undefined): Verdict[] {
    const { submission, keyed } = division;
    const { run } = this.#parts;
    const recipients = stretch.way instanceof HopmqError ? 0 : stretch.way.legs.length;
    const verdicts: Verdict[] = [];
    let { start } = stretch;
    const sendUpTo = (end: number): void => {
      if (end > start) {
        this.#place(submission, stretch, { start, end }, firstId + start);
        verdicts.push({ count: end - start, recipients, refusal: undefined });
      }
      start = end + 1;
    };
    for (let offset = start; offset < stretch.end; offset++) {
      const isOmitted = omitted?.has(offset) === true;
      const duplicateOf = isOmitted ? undefined : keyed?.originalAt(offset);
      if (isOmitted || duplicateOf) {
        sendUpTo(offset);
        verdicts.push(
          duplicateOf ? { ...PASSED_OVER, recipients: duplicateOf.recipients, duplicateOf } : PASSED_OVER,
        );
      } else keyed?.accepted({ start: offset, end: offset + 1 }, { run, id: firstId + offset, recipients });
    }
    sendUpTo(stretch.end);
    return verdicts;
  }

  #place(submission: Submission, stretch: Part, range: Range, firstId: number): void {
    if (!isBatch(stretch)) this.#origin.send(submission, stranded(range, stretch.way), firstId);
    else if (stretch.way.legs.length > 0) this.#origin.send(submission, narrowed(stretch, range), firstId);
    else this.#origin.passOver(firstId, range.end - range.start);
  }
}

/** Whether the message at `offset` would use up an idempotency key. */
export function hasKey({ submission, keyed }: Division, offset: number): boolean {
  return keyed !== undefined && Boolean(propertiesAt(submission.messages, offset)?.idempotencyKey);
}

/** For messages whose address has stopped leading anywhere since they were prepared. */
function stranded(range: Range, failure: HopmqError): Batch {
  const way = { legs: [], topics: [], onlyTopic: undefined };
  const unknown = { audience: undefined, screening: undefined, pass: undefined };
  return { ...range, ...unknown, way, priority: DEFAULT_PRIORITY, keepLatest: false, failure };
}

/** What a batch knows of its messages counts from its first. */
function narrowed(batch: Batch, range: Range): Batch {
  if (range.start === batch.start && range.end === batch.end) return batch;
  const own = { start: range.start - batch.start, end: range.end - batch.start };
  return {
    ...batch,
    ...range,
    audience: batch.audience && audienceWithin(batch.audience, own),
    screening: batch.screening && screeningWithin(batch.screening, own),
  };
}
