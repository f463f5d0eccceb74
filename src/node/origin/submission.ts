import { crc32 } from "node:zlib";
import { encodeBlock, sliceMessages } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import { HopmqError } from "../../model/errors.js";
import type { LargeBody } from "../../model/large-body.js";
import type { Range } from "../../model/ranges.js";
import type { Warrant } from "./clearance.js";
import type { Original } from "./idempotency-keys.js";

/** Messages from a client, for one address. Their block matches its checksum. */
export interface Submission extends Warrant {
  readonly sender: string;
  readonly address: string;
  readonly priority: number | undefined;
  readonly expiresAt: number | undefined;
  readonly dueAt?: number | undefined;
  /** The events that are to be reported. */
  readonly report?: readonly string[];
  /** Whether they are reports, which are taken however full the node or their queue is. */
  readonly owed?: boolean;
  /** Whether they are those of a prepared transaction, and so were accepted before. */
  readonly promised?: boolean;
  /** Whether somebody waits for an answer. */
  readonly request: boolean;
  readonly block: Uint8Array;
  readonly checksum: number;
  /** What the client has uploaded, if the block stands for a large body. */
  readonly large?: LargeBody | undefined;
}

/** What became of the next `count` messages of a submission. */
export interface Verdict {
  readonly count: number;
  readonly recipients: number;
  readonly refusal: HopmqError | undefined;
  /** If they are repeats, the first of the messages that they repeat. The others follow it. */
  readonly duplicateOf?: Original;
}

export interface Acceptance {
  readonly firstId: number;
  readonly verdicts: readonly Verdict[];
}

/** Messages that the node sends by itself. They take the way of a client's. */
export function ownSubmission(
  terms: Pick<
    Submission,
    "caller" | "pass" | "sender" | "address" | "priority" | "expiresAt" | "owed" | "messages"
  >,
): Submission {
  const block = encodeBlock(terms.messages);
  return { ...terms, request: false, block, checksum: crc32(block) };
}

/** Some of its messages. That is nearly always all, and then the client's block is stored as it came. */
export function partOf(submission: Submission, range: Range): Submission {
  if (range.end - range.start === submission.messages.bodies.length) return submission;
  return withMessages(submission, sliceMessages(submission.messages, range));
}

export function withMessages(submission: Submission, messages: Messages): Submission {
  const block = encodeBlock(messages);
  return { ...submission, messages, block, checksum: crc32(block) };
}

/** Joins neighbouring verdicts that say the same. */
export function joinAlike(verdicts: readonly Verdict[]): Verdict[] {
  const joined: Verdict[] = [];
  for (const verdict of verdicts) {
    const last = joined.at(-1);
    const alike =
      last?.recipients === verdict.recipients &&
      last.refusal?.message === verdict.refusal?.message &&
      continues(last, verdict);
    if (alike) joined[joined.length - 1] = { ...last, count: last.count + verdict.count };
    else joined.push(verdict);
  }
  return joined;
}

/** Whether neither is of repeats, or they repeat consecutive messages. */
function continues({ duplicateOf: before, count }: Verdict, { duplicateOf: after }: Verdict): boolean {
  return before && after ? before.run === after.run && before.id + count === after.id : before === after;
}
