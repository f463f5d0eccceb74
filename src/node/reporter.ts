import { create } from "@bufbuild/protobuf";
import type { ReportRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { PropertiesSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { asMeantAt, formatAddress, parseAddress } from "../model/address.js";
import { messageId } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import type { QueueContext } from "../queues/context.js";
import type { Tally } from "../queues/tally.js";
import type { Job } from "./intake.js";
import type { Origin } from "./origin/origin.js";
import { ownSubmission, type Submission } from "./origin/submission.js";

export interface ReporterParts {
  readonly context: QueueContext;
  readonly origin: Origin;
  readonly undelivered: Tally;
  readonly log: Log;
  readonly intake: (job: Job) => void;
}

/** Either bounds the batch. The first is as much as a paced job can note between two commits. */
const RECORDS_PER_COMMIT = 1000;
const REPORTS_PER_COMMIT = 8192;

/** Turns the reports that the node owes into ordinary messages. */
export class Reporter {
  readonly #parts: ReporterParts;
  readonly #quietLog: Log;
  #working = false;

  constructor(parts: ReporterParts) {
    this.#parts = parts;
    this.#quietLog = sparingly(parts.log, parts.context.clock);
  }

  start(): void {
    this.#parts.context.reports.noted = () => this.#begin();
    this.#begin();
  }

  #begin(): void {
    const { reports, clock } = this.#parts.context;
    if (this.#working || reports.isEmpty) return;
    this.#working = true;
    clock.soon(() => reports.read(RECORDS_PER_COMMIT, (records) => this.#sendAll(records)));
  }

  #sendAll(records: readonly (ReportRecord | undefined)[]): void {
    const { context, intake } = this.#parts;
    let count = 0;
    for (const record of records) {
      const submission = record && submissionOf(record, context.node);
      intake((wake) => this.#send(submission, wake));
      if ((count += record?.count ?? 0) >= REPORTS_PER_COMMIT) break;
    }
    intake(() => {
      context.committer.afterCommit(() => {
        this.#working = false;
        this.#begin();
      });
      return true;
    });
  }

  #send(submission: Submission | undefined, wake: () => void): boolean {
    const { context, origin, undelivered } = this.#parts;
    const acceptance = submission && origin.accept(submission, wake);
    if (submission && !acceptance) return false;
    context.reports.strikeOldest();
    for (const { count, refusal } of acceptance?.verdicts ?? []) {
      if (!refusal) continue;
      undelivered.voided("unreported", count);
      this.#quietLog.warn(
        { code: refusal.code, reason: refusal.message },
        `Reports cannot be sent: ${refusal.code}.`,
      );
    }
    return true;
  }
}

function submissionOf(record: ReportRecord, node: string): Submission {
  const { event, origin, run, firstId, count, address, queue, correlationId } = record;
  const ids = Array.from({ length: count }, (_, offset) => messageId(origin, run, Number(firstId) + offset));
  const facts = {
    address,
    node,
    queue,
    at: new Date(Number(record.atMs)),
    reason: record.reason || undefined,
  };
  const label = { type: `hopmq.report.${event}`, contentType: "application/json" };
  return ownSubmission({
    // The reply address was judged where the message entered.
    caller: "cleared",
    pass: record.pass || undefined,
    sender: "report",
    address: replyAddressOf(record),
    priority: record.priority,
    expiresAt: undefined,
    owed: true,
    messages: {
      bodies: ids.map((id) => Buffer.from(JSON.stringify({ event, id, ...facts }))),
      properties: (correlationId ? [correlationId] : ids).map((each) =>
        create(PropertiesSchema, { ...label, correlationId: each }),
      ),
    },
  });
}

/** A bare queue name means the origin's. What is no address is left for the intake to refuse. */
function replyAddressOf({ replyTo, origin }: ReportRecord): string {
  try {
    return formatAddress(asMeantAt(origin, parseAddress(replyTo)));
  } catch (error) {
    if (error instanceof HopmqError) return replyTo;
    throw error;
  }
}
