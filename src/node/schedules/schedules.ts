import { create } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { ScheduleRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { ScheduleRecord } from "../../gen/hopmq/store/v1/records_pb.js";
import type { Schedule, ScheduleStatusSchema } from "../../gen/hopmq/v1/schedule_pb.js";
import { parseAddress } from "../../model/address.js";
import type { Address } from "../../model/address.js";
import { type Cancel, timestamp } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_SCHEDULES } from "../../model/limits.js";
import { sparingly } from "../../model/log.js";
import type { Log } from "../../model/log.js";
import { didYouMean, withCommas } from "../../model/text.js";
import { readRanges, writeFailure, writeRanges } from "../../model/wire.js";
import type { QueueContext } from "../../queues/context.js";
import { notInNetwork } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import { PREFIX } from "../../store/keys.js";
import { checkSchedule, propertiesOf } from "../../topology/check-schedule.js";
import { parseRecurrence } from "../../topology/recurrence.js";
import { ownSubmission, type Submission } from "../origin/submission.js";
import { Calendar } from "./calendar.js";
import type { Due } from "./calendar.js";
import type { Job } from "../intake.js";
import type { Origin } from "../origin/origin.js";

export interface SchedulesParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly origin: Origin;
  readonly log: Log;
  readonly intake: (job: Job) => void;
}

interface Running {
  readonly schedule: Schedule;
  readonly declared: boolean;
  readonly calendar: Calendar;
  lastMs: bigint | undefined;
  refusal?: HopmqError | undefined;
  cancel?: Cancel;
}

/** Timers do not notice a step of the wall clock, so it is read this often. A refused send is tried as often. */
const LOOK_MS = 5000;

/** This node's recurring messages. Each is stored in one commit with the note that its due time is done with. */
export class Schedules {
  readonly #parts: SchedulesParts;
  readonly #quietLog: Log;
  readonly #running = new Map<string, Running>();

  constructor(parts: SchedulesParts, saved: ReadonlyMap<string, ScheduleRecord>) {
    const { context, plan } = parts;
    this.#parts = parts;
    this.#quietLog = sparingly(parts.log, context.clock);
    for (const { schedule, isAt } of plan.topology.schedules)
      if (isAt(plan.node)) this.#start(schedule, true, saved.get(schedule.name));
    for (const [name, record] of saved) {
      if (this.#running.has(name)) continue;
      if (record.schedule && !record.declared) this.#start(record.schedule, false, record);
      else context.committer.delete(PREFIX.schedule + name);
    }
  }

  list(): MessageInitShape<typeof ScheduleStatusSchema>[] {
    return [...this.#running.values()]
      .sort((a, b) => (a.schedule.name < b.schedule.name ? -1 : 1))
      .map((running) => this.#statusOf(running));
  }

  add(written: Schedule): { status: MessageInitShape<typeof ScheduleStatusSchema>; replaced: boolean } {
    const { plan } = this.#parts;
    const schedule = checkSchedule(written);
    const before = this.#changeable(schedule.name);
    if (!before && this.#running.size >= MAX_SCHEDULES)
      throw new HopmqError(
        "LIMIT_REACHED",
        `${plan.node} has ${withCommas(MAX_SCHEDULES)} schedules. Remove some.`,
      );
    demandKnownNodes(plan, parseAddress(schedule.to));
    before?.cancel?.();
    return {
      status: this.#statusOf(this.#start(schedule, false, before && recordOf(before))),
      replaced: before !== undefined,
    };
  }

  remove(name: string): void {
    const running = this.#changeable(name);
    if (!running) {
      const hint =
        didYouMean(name, [...this.#running.keys()]) || ' "hopmq schedule list" shows those that it has.';
      throw new HopmqError("NOT_FOUND", `${this.#parts.plan.node} has no schedule ${name}.${hint}`);
    }
    running.cancel?.();
    this.#running.delete(name);
    this.#parts.context.committer.delete(PREFIX.schedule + name);
  }

  #changeable(name: string): Running | undefined {
    const running = this.#running.get(name);
    if (!running?.declared) return running;
    throw new HopmqError("REFUSED", `The topology declares the schedule ${name}. Change it there.`);
  }

  #start(schedule: Schedule, declared: boolean, before: ScheduleRecord | undefined): Running {
    const { cron, timezone } = schedule;
    const calendar = new Calendar(parseRecurrence(cron, timezone), readRanges(before?.done ?? []));
    const running: Running = { schedule, declared, calendar, lastMs: before?.lastMs };
    // Times at which only the new pattern would have been due were not missed.
    if (before?.schedule?.cron !== cron || before.schedule.timezone !== timezone) calendar.begin(this.#nowMs);
    this.#running.set(schedule.name, running);
    this.#save(running);
    this.#lookAfter(running, 0);
    return running;
  }

  #lookAfter(running: Running, ms: number): void {
    running.cancel = this.#parts.context.clock.after(ms, () => this.#look(running));
  }

  #look(running: Running): void {
    const { calendar, schedule } = running;
    const nowMs = this.#nowMs;
    if (!calendar.hasBegun(nowMs)) {
      calendar.begin(nowMs);
      this.#save(running);
    }
    const due = calendar.due(nowMs);
    if (!due) return this.#lookAfter(running, Math.min((calendar.next(nowMs) ?? Infinity) - nowMs, LOOK_MS));
    if (due.missed && schedule.skipMissed) {
      this.#quietLog.warn(
        { dueAt: new Date(due.atMs) },
        `The schedule ${schedule.name} skips what it has missed.`,
      );
      return this.#finish(running, due);
    }
    const submission = this.#submissionOf(schedule, due);
    this.#parts.intake((wake) => this.#send(running, due, submission, wake));
  }

  #send(running: Running, due: Due, submission: Submission, wake: () => void): boolean {
    const { name } = running.schedule;
    if (this.#running.get(name) !== running) return true;
    const acceptance = this.#parts.origin.accept(submission, wake);
    if (!acceptance) return false;
    running.refusal = acceptance.verdicts[0]?.refusal;
    if (running.refusal) {
      const { code, message } = running.refusal;
      this.#quietLog.warn(
        { code, reason: message },
        `The message of the schedule ${name} is refused: ${code}.`,
      );
      this.#lookAfter(running, LOOK_MS);
      return true;
    }
    running.lastMs = BigInt(due.atMs);
    this.#finish(running, due);
    return true;
  }

  #finish(running: Running, due: Due): void {
    running.calendar.finish(due);
    this.#save(running);
    this.#lookAfter(running, 0);
  }

  #submissionOf(schedule: Schedule, { atMs }: Due): Submission {
    const { to, body, priority, ttlMs } = schedule;
    return ownSubmission({
      caller: "node",
      sender: "schedule",
      address: to,
      priority,
      expiresAt: ttlMs === undefined ? undefined : this.#parts.context.clock.now() + Number(ttlMs),
      messages: { bodies: [body], properties: [propertiesOf(schedule, atMs)] },
    });
  }

  #statusOf({
    schedule,
    declared,
    calendar,
    lastMs,
    refusal,
  }: Running): MessageInitShape<typeof ScheduleStatusSchema> {
    const nextMs = calendar.due(this.#nowMs)?.atMs ?? calendar.next(this.#nowMs);
    return {
      schedule,
      declared,
      nextMs: nextMs === undefined ? undefined : BigInt(nextMs),
      lastMs,
      refusal: refusal && writeFailure(refusal),
    };
  }

  #save(running: Running): void {
    this.#parts.context.committer.put(PREFIX.schedule + running.schedule.name, ScheduleRecordSchema, () =>
      recordOf(running),
    );
  }

  get #nowMs(): number {
    return timestamp(this.#parts.context.clock);
  }
}

function recordOf({ schedule, declared, calendar, lastMs }: Running): ScheduleRecord {
  return create(ScheduleRecordSchema, { schedule, declared, done: writeRanges(calendar.done), lastMs });
}

/** A slip of the keyboard is better found now than at two in the morning. */
function demandKnownNodes(plan: Plan, address: Address): void {
  for (const each of address.kind === "several" ? address.addresses : [address]) {
    const node = each.kind === "queue" ? each.node : undefined;
    if (node !== undefined && !plan.network.nodes.has(node)) throw notInNetwork(plan, node);
  }
}
