import { parseAddress } from "../../model/address.js";
import type { Address } from "../../model/address.js";
import { bodyBytesOf, checkProperties, sizesOf, sliceMessages } from "../../model/block.js";
import type { Header } from "../../model/bundle.js";
import { timestamp } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { DEFAULT_PRIORITY, MAX_PRIORITY } from "../../model/limits.js";
import { FAN_OUT, isBoundAddress } from "../../model/names.js";
import { reportRequestOf } from "../../model/report.js";
import { Slicer } from "../../model/work.js";
import type { Work } from "../../model/work.js";
import type { QueueContext } from "../../queues/context.js";
import type { Queues } from "../../queues/queues.js";
import type { Plan } from "../../routing/plan.js";
import type { Resolver } from "../../routing/addresses/resolve.js";
import {
  priorityAt,
  priorityOn,
  type SettingsOf,
  topicSettingsIn,
} from "../../routing/addresses/topic-settings.js";
import { admit, refuseOversized } from "./admission.js";
import { audienceOf } from "../router/audience.js";
import type { Clearance } from "./clearance.js";
import type { Dispatcher } from "../services/dispatcher.js";
import type { IdempotencyKeys } from "./idempotency-keys.js";
import type { Interest } from "../bindings/interest.js";
import { KeyedBurst } from "./keyed-burst.js";
import type { Numbering } from "./numbering.js";
import { isBatch, mayHearOfOriginal } from "./part.js";
import type { Batch, Part } from "./part.js";
import type { Router } from "../router/router.js";
import { entrantsOf, screen } from "../router/screening.js";
import type { Space } from "../space.js";
import { type Acceptance, joinAlike, partOf, type Submission, type Verdict } from "./submission.js";

export interface OriginParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly run: string;
  readonly queues: Queues;
  readonly interest: Interest;
  readonly router: Router;
  readonly resolver: Resolver;
  readonly numbering: Numbering;
  readonly dispatcher: Dispatcher;
  readonly space: Space;
  readonly keys: IdempotencyKeys;
  readonly clearance: Clearance;
}

/** Where messages begin: resolves their address, refuses what cannot be taken, and numbers the rest. */
export class Origin {
  readonly #parts: OriginParts;
  readonly #settingsOf: SettingsOf;
  readonly #divider: Slicer<Submission, Part[]>;
  /** Dividing takes turns from providers, so it is not done again while a flow is being read. */
  readonly #divided = new WeakMap<Submission, Part[]>();
  readonly #keyed = new WeakMap<Submission, KeyedBurst>();
  #nextId = 1;

  constructor(parts: OriginParts) {
    this.#parts = parts;
    this.#settingsOf = topicSettingsIn(parts.plan.topology);
    this.#divider = new Slicer(parts.context.clock);
  }

  /** If undefined, nothing has happened yet: ask again from `wake`. */
  accept(submission: Submission, wake: () => void): Acceptance | undefined {
    const { context, plan, numbering, keys } = this.#parts;
    if (submission.large && !context.staging.uploaded(submission.large))
      return { firstId: 0, verdicts: [refused(1, uploadGone(context.node))] };
    if (!context.latest.ready(wake)) return undefined;
    const keyed =
      this.#keyed.get(submission) ?? KeyedBurst.of(keys, plan.node, submission.address, submission.messages);
    if (keyed) this.#keyed.set(submission, keyed);
    if (keyed && !keyed.ready(wake)) return undefined;
    const parts =
      this.#divided.get(submission) ??
      this.#divider.advance(submission, () => this.divide(submission, keyed, this.#parts.resolver), wake);
    if (!parts) return undefined;
    if (!parts.every((part) => !isBatch(part) || numbering.ready(part.way.legs, part.priority, wake))) {
      this.#divided.set(submission, parts);
      return undefined;
    }

    const firstId = this.giveIds(submission.messages.bodies.length);
    const overheadBytes = submission.block.length - bodyBytesOf(submission.messages);
    const verdicts = parts.flatMap((part) => {
      const duplicateOf = mayHearOfOriginal(part) ? keyed?.originalAt(part.start) : undefined;
      if (duplicateOf)
        return [{ count: 1, recipients: duplicateOf.recipients, refusal: undefined, duplicateOf }];
      if (!isBatch(part)) return [refused(part.end - part.start, part.way)];
      return keyed
        ? this.#takeKeyed(submission, part, firstId, overheadBytes, keyed)
        : this.#take(submission, part, firstId, overheadBytes);
    });
    return { firstId, verdicts: joinAlike(verdicts) };
  }

  /** Returns the counter of the first. */
  giveIds(count: number): number {
    this.#nextId += count;
    return this.#nextId - count;
  }

  /** Works out where each message goes. It changes nothing, so it may take its time. */
  *divide(submission: Submission, keyed: KeyedBurst | undefined, resolver: Resolver): Work<Part[]> {
    const { plan, interest, clearance } = this.#parts;
    const { messages, request, promised } = submission;
    const isolate = keyed?.isolator() ?? (<Stretch>(whole: Stretch): Stretch[] => [whole]);
    const vetted = this.#vet(submission);
    if (vetted instanceof HopmqError) return isolate({ start: 0, end: messages.bodies.length, way: vetted });
    const { address, pass } = vetted;

    const stretches = yield* resolver.resolve(address, {
      origin: plan.node,
      priority: priorityAt(address, submission.priority, this.#settingsOf),
      messages,
      request,
      promised,
    });
    const parts: Part[] = [];
    for (const { start, end, way } of stretches
      .flatMap((each) => clearance.byReplyAddress(submission, each))
      .flatMap(isolate)
      .flatMap((each) => refuseOversized(plan, each, sizesOf(messages)))) {
      if (way instanceof HopmqError) {
        parts.push({ start, end, way });
        continue;
      }
      const priority = priorityOn(way.onlyTopic, submission.priority, this.#settingsOf);
      // A publication for later is neither the latest now, nor outdated by one for now.
      const keepLatest =
        submission.dueAt === undefined &&
        way.onlyTopic !== undefined &&
        this.#settingsOf(way.onlyTopic).keep === "latest";
      const here = way.legs.find(({ node, queue }) => node === plan.node && queue === FAN_OUT);
      const publication = { origin: plan.node, priority, topics: way.topics };
      // A bundle is superseded whole, so the last message of a burst goes by itself, to supersede the others.
      const cut = keepLatest ? end - 1 : start;
      for (const range of [
        { start, end: cut },
        { start: cut, end },
      ].filter((each) => each.start < each.end)) {
        const own = sliceMessages(messages, range);
        const audience = here && (yield* audienceOf(interest.local, publication, here, own));
        const screening = yield* screen(plan, entrantsOf(plan.node, way, audience), publication, own);
        parts.push({ way, priority, keepLatest, audience, screening, pass, ...range });
      }
    }
    return parts;
  }

  /** The address, or why none of the messages may enter. */
  #vet(submission: Submission): { address: Address; pass: string | undefined } | HopmqError {
    const { address, priority = DEFAULT_PRIORITY, messages, report = [] } = submission;
    try {
      if (priority > MAX_PRIORITY)
        throw new HopmqError("BAD_ARGUMENT", `A priority is from 0 to ${MAX_PRIORITY}.`);
      const parsed = parseAddress(address);
      for (const properties of messages.properties) checkProperties(properties);
      reportRequestOf(report, messages.properties);
      return { address: parsed, pass: this.#parts.clearance.clear(submission, parsed) };
    } catch (error) {
      if (error instanceof HopmqError) return error;
      throw error;
    }
  }

  /** Only a message that is accepted uses up its key. */
  #takeKeyed(
    submission: Submission,
    batch: Batch,
    firstId: number,
    overheadBytes: number,
    keyed: KeyedBurst,
  ): Verdict[] {
    const { run, keys } = this.#parts;
    const { start } = batch;
    const end = start + keyed.countWithRoom(batch);
    const verdicts = end > start ? this.#take(submission, { ...batch, end }, firstId, overheadBytes) : [];
    const [first] = verdicts;
    if (first && !first.refusal) {
      const { count, recipients } = first;
      keyed.accepted({ start, end: start + count }, { run, id: firstId + start, recipients });
    }
    return end < batch.end ? [...verdicts, refused(batch.end - end, keys.refusal())] : verdicts;
  }

  #take(submission: Submission, batch: Batch, firstId: number, overheadBytes: number): Verdict[] {
    const { context, plan, queues, space } = this.#parts;
    const { start, end, priority, way, audience } = batch;
    if (way.legs.length === 0 && submission.request)
      return [refused(end - start, nobodyFor(submission, plan))];
    if (way.legs.length === 0) {
      this.passOver(firstId + start, end - start);
      return [{ count: end - start, recipients: 0, refusal: undefined }];
    }
    const bodies = sizesOf(submission.messages).slice(start, end);
    const gate = { plan, queues, totals: context.totals, space };
    const { count, refusal } = submission.owed
      ? { count: end - start, refusal: undefined }
      : admit(gate, { legs: way.legs, priority, bodies, overheadBytes, audience });
    if (count > 0) this.send(submission, { ...batch, end: start + count }, firstId + start);
    const verdicts = [
      { count, recipients: way.legs.length, refusal: undefined },
      refused(end - start - count, refusal),
    ];
    return verdicts.filter((verdict) => verdict.count > 0);
  }

  /** Accounts for publications that nobody has subscribed to. */
  passOver(firstId: number, count: number): void {
    const { context, plan, run, queues } = this.#parts;
    queues.undelivered.voided("unmatched", count);
    context.logbook.note({ origin: plan.node, run, firstId }, [{ start: 0, end: count }], {
      event: "unmatched",
    });
  }

  /** Numbers and stores a batch that has been admitted, and whose flows are ready. */
  send(submission: Submission, batch: Batch, firstId: number): void {
    const { context, plan, run, router, numbering, dispatcher, clearance } = this.#parts;
    const { start, end, priority, way, audience } = batch;
    const count = end - start;
    const { sender, address, block, checksum, messages } = partOf(submission, batch);
    const header: Header = {
      origin: plan.node,
      run,
      firstId,
      count,
      createdAtMs: timestamp(context.clock),
      sender,
      address,
      priority,
      path: [plan.node],
      legs: way.legs.map((leg) => numbering.number(leg, priority, count)),
      checksum,
      blockBytes: block.length,
      bodyBytes: bodyBytesOf(messages),
      large: submission.large,
      topics: way.topics,
      keepLatest: batch.keepLatest ? numbering.keepLatest() : undefined,
      expiresAt: submission.expiresAt,
      dueAt: submission.dueAt,
      report: submission.report && reportRequestOf(submission.report, messages.properties),
      keyed: messages.properties.some(({ orderKey }) => orderKey !== ""),
      invitation: clearance.invitationFor(messages),
      pass: batch.pass,
    };
    if (batch.failure) return router.reject({ header, block }, batch.failure);
    router.originate({ header, block }, { messages, audience, screening: batch.screening });
    for (const leg of way.legs)
      if (leg.recipients && isBoundAddress(leg.queue)) dispatcher.assigned(leg, priority);
  }
}

function nobodyFor({ address }: Submission, { node }: Plan): HopmqError {
  return new HopmqError(
    "NO_RESPONDER",
    `${node} knows of no queue that ${address} leads to. "hopmq directory" shows what it knows.`,
  );
}

function uploadGone(node: string): HopmqError {
  return new HopmqError(
    "UNREACHABLE",
    `The message was not sent: ${node} does not have the body that was uploaded for it. ` +
      "A stream cannot be read twice, so open it afresh to send it again.",
  );
}

function refused(count: number, refusal: HopmqError | undefined): Verdict {
  return { count, recipients: 0, refusal };
}
