import { crc32 } from "node:zlib";
import type { Caller } from "../access/caller.js";
import type { Submission as WireSubmission } from "../gen/hopmq/v1/messaging_pb.js";
import type { Acknowledgements, Decisions, Part, TransactionGroup } from "../gen/hopmq/v1/transaction_pb.js";
import { decodeBlock, largeBytesOf } from "../model/block.js";
import { demand } from "../model/errors.js";
import type { Lag } from "../model/lag.js";
import { readLargeBody } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import {
  DEFAULT_CHECK_AFTER_MS,
  MAX_BLOCK_BYTES,
  MAX_CHECK_AFTER_MS,
  MAX_DELAY_MS,
  MAX_TRANSACTION_MESSAGES,
  MAX_TTL_MS,
} from "../model/limits.js";
import { parseName } from "../model/names.js";
import { byTransaction, membersOf, parsePreparedId, readAnswers } from "../model/transaction.js";
import { KiB } from "../model/units.js";
import { readNumber } from "../model/wire.js";
import type { Task } from "../node/origin/producers.js";
import type { Submission } from "../node/origin/submission.js";
import type { Run } from "../node/run.js";
import type { Motion } from "../node/transactions/deciding.js";
import type { Acknowledgement } from "../node/transactions/settling.js";

/** The stream that a submission came on. */
export interface Source {
  readonly run: Run;
  readonly caller: Caller;
  readonly sender: string;
  readonly lag: Lag;
}

export interface WeighedTask extends Task {
  /** What it counts for in its client's window, and about what it takes up while it waits. */
  readonly bytes: number;
  readonly weight: number;
  /** If it is a plain send. */
  readonly submission?: Submission;
}

/** About what a waiting submission takes up beside its block and address. */
const SUBMISSION_BYTES = KiB;

/** The same for one transaction, decision or acknowledgement. */
const ITEM_BYTES = 128;

/** Checks what a client has sent under one sequence. Its addresses are for the origin to judge. */
export function readTask(source: Source, wire: WireSubmission): WeighedTask {
  if (wire.group) return readGroup(source, wire.group);
  if (wire.decisions) return readDecisions(source, wire.decisions);
  const large = wire.large && readLargeBody(wire.large);
  const submission = readSubmission(source, wire, wire.request, large);
  return {
    messages: submission.messages.bodies.length,
    transactions: 0,
    bytes: submission.block.length,
    weight: weightOf(submission),
    submission,
    perform: (wake) => source.run.origin.accept(submission, wake),
  };
}

export function readMotions(decisions: Decisions): Motion[] {
  return readAnswers(decisions).map(({ id, answer }) => {
    demand(answer !== "unknown", "a decision is neither to commit nor to roll back");
    return { ...parsePreparedId(id), decision: answer };
  });
}

function readSubmission(
  { caller, sender, lag }: Source,
  { address, priority, block, checksum, ttlMs, delayMs, report, postmark }: Omit<Part, `$${string}`>,
  request = false,
  large?: LargeBody,
): Submission {
  demand(block.length <= MAX_BLOCK_BYTES, "a block is too large");
  demand(crc32(block) === checksum, "a block does not match its checksum");
  const messages = decodeBlock(block);
  const isAsSaid = largeBytesOf(messages) === (large?.bytes ?? 0) && large?.bytes !== 0;
  demand(isAsSaid, "a block does not stand for its large body");
  const sentAt = lag.sentAt(postmark);
  const [expiresAt, dueAt] = [after(sentAt, ttlMs, MAX_TTL_MS), after(sentAt, delayMs, MAX_DELAY_MS)];
  return {
    caller,
    sender,
    address,
    priority,
    expiresAt,
    dueAt,
    report,
    request,
    block,
    checksum,
    messages,
    large,
  };
}

function readGroup(source: Source, wire: TransactionGroup): WeighedTask {
  const { run, caller } = source;
  const { preparation, acknowledgements, order, sizes } = wire;
  let messages = 0;
  const parts = wire.parts.map((each) => {
    const part = readSubmission(source, each);
    messages += part.messages.bodies.length;
    demand(messages <= MAX_TRANSACTION_MESSAGES, "a group has too many messages");
    return part;
  });
  const counts = parts.map((part) => part.messages.bodies.length);
  const group = { parts, members: membersOf(wire, counts) };
  const items = sizes.length + order.length + (acknowledgements?.tags.length ?? 0);
  const size = {
    transactions: sizes.length,
    bytes: parts.reduce((sum, { block }) => sum + block.length, 0),
    weight: parts.reduce((sum, part) => sum + weightOf(part), SUBMISSION_BYTES + items * ITEM_BYTES),
  };
  if (!preparation) {
    const acks = acknowledgements ? readAcknowledgements(source, acknowledgements, sizes.length) : [];
    return { ...size, messages, perform: (wake) => run.transactions.transact(group, acks, wake) };
  }

  demand(!acknowledgements && !sizes.includes(0), "a prepared transaction acknowledges, or sends nothing");
  const checkAfterMs = Number(preparation.checkAfterMs ?? DEFAULT_CHECK_AFTER_MS);
  demand(checkAfterMs > 0 && checkAfterMs <= MAX_CHECK_AFTER_MS, "the time before a check is out of range");
  const terms = { producer: parseName(preparation.producer, "producer"), owner: caller.owner, checkAfterMs };
  return {
    ...size,
    messages: 0,
    perform(wake) {
      const prepared = run.transactions.prepare(group, terms, wake);
      return prepared && { firstId: prepared.serial, verdicts: [], refusals: prepared.refusals };
    },
  };
}

function readAcknowledgements(
  { run, caller }: Source,
  { consumers, sizes, order, tags }: Acknowledgements,
  transactions: number,
): Acknowledgement[][] {
  demand(sizes.length === transactions && order.length === tags.length, "acknowledgements do not add up");
  const holders = consumers.map((id) => run.transactions.holder(id, caller));
  const all = tags.map((tag, index) => ({ holder: holders[order[index] ?? 0], tag: readNumber(tag) }));
  return byTransaction(all, sizes);
}

function readDecisions({ run, caller }: Source, wire: Decisions): WeighedTask {
  const motions = readMotions(wire);
  const deciding = run.transactions.deciding(motions, { caller });
  const bytes = wire.ids.reduce((sum, { length }) => sum + length, 0);
  return {
    messages: 0,
    transactions: motions.length,
    bytes,
    weight: SUBMISSION_BYTES + bytes + motions.length * ITEM_BYTES,
    perform(wake) {
      const refusals = deciding
        .advance(wake)
        ?.map((ruling) => (typeof ruling === "string" ? undefined : ruling));
      return refusals && { firstId: 0, verdicts: [], refusals };
    },
  };
}

function weightOf({ address, block }: Submission): number {
  return SUBMISSION_BYTES + address.length + block.length;
}

function after(from: number, ms: bigint | undefined, mostMs: number): number | undefined {
  return ms === undefined ? undefined : from + Math.min(Number(ms), mostMs);
}
