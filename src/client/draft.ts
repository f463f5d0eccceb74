import { crc32 } from "node:zlib";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Outcome, SubmissionSchema } from "../gen/hopmq/v1/messaging_pb.js";
import type { PartSchema } from "../gen/hopmq/v1/transaction_pb.js";
import { encodeBlock } from "../model/block.js";
import { messageId } from "../model/bundle.js";
import type { Clock } from "../model/clock.js";
import { demand, HopmqError } from "../model/errors.js";
import { postmarkOf } from "../model/lag.js";
import { writeLargeBody } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { BUNDLE_BYTES, MAX_BUNDLE_MESSAGES } from "../model/limits.js";
import type { ReportRequest } from "../model/report.js";
import { borrowBuffer, giveBackBuffer } from "../model/spare-buffers.js";
import { readFailure, readNumber } from "../model/wire.js";
import type { Body } from "./body.js";
import { BLANK_LABEL } from "./label.js";
import type { Label } from "./label.js";
import type { Posting } from "./outbox.js";

/** What `send` resolves with, once the message is on the node's disk. */
export interface Sent {
  readonly id: string;
  /** Whether an earlier message had its idempotency key. Nothing was stored then, and `id` is that message's. */
  readonly duplicate: boolean;
  /** How many nodes it is going to: 0 if its topic has no subscriber. */
  readonly recipients: number;
}

/** What the messages of a draft share, beside their address. */
export interface Handling {
  readonly priority: number | undefined;
  /** By the client's clock. */
  readonly expiresAt: number | undefined;
  readonly dueAt: number | undefined;
  readonly report: ReportRequest | undefined;
  readonly request: boolean;
  /** What has been uploaded for the one message, whose body is then empty. */
  readonly large?: LargeBody | undefined;
}

/** Messages whose lives end this close together may share a draft, and then end with its first. */
const EXPIRY_TOLERANCE_MS = 10;

/** Messages that are due this close to its first may share a draft. It is due with the last of them. */
const DELAY_TOLERANCE_MS = 5;

/** The tag of `Block.bodies`: field 1, with a length. */
const BODY_TAG = 0x0a;

/** That tag and the longest length. */
const BODY_FRAMING_BYTES = 5;

/** Roughly what a waiting send holds besides its body: its promise, and the caller's reaction to it. */
const SEND_OVERHEAD_BYTES = 256;
const DRAFT_OVERHEAD_BYTES = 512;

/**
 * A bundle in the making, and the sends that wait for its outcome. Each body is written straight into
 * the block, so it is copied once and the caller may reuse its buffer at once.
 */
export class Draft implements Posting {
  readonly address: string;
  readonly #handling: Handling;
  #block: Buffer;
  #length = 0;
  readonly #labels: Label[] = [];
  #labelBytes = 0;
  #uniform = true;
  #sealed = false;
  #checksum = 0;
  #lastDueAt = -Infinity;
  readonly #resolvers: ((sent: Sent) => void)[] = [];
  readonly #rejecters: ((error: HopmqError) => void)[] = [];
  readonly #enlist = (resolve: (sent: Sent) => void, reject: (error: HopmqError) => void): void => {
    this.#resolvers.push(resolve);
    this.#rejecters.push(reject);
  };
  weight = 0;
  sequence = 0;
  waitingSince: number | undefined;

  constructor(address: string, handling: Handling, expectedBytes: number) {
    this.address = address;
    this.#handling = handling;
    this.#block = borrowBuffer(expectedBytes);
  }

  /** The length of the block, so far. */
  get bytes(): number {
    return this.#length;
  }

  get count(): number {
    return this.#labels.length;
  }

  /** Whether a message may join those that are here. */
  fits(
    bodyBytes: number,
    label: Label,
    { expiresAt = Infinity, dueAt, report, request, large }: Handling,
  ): boolean {
    if (large ?? this.#handling.large) return false;
    if (this.#sealed || this.#labels.length === MAX_BUNDLE_MESSAGES) return false;
    const { expiresAt: ends = Infinity } = this.#handling;
    if (request !== this.#handling.request || Math.abs(expiresAt - ends) > EXPIRY_TOLERANCE_MS) return false;
    if (!areDueTogether(dueAt, this.#handling.dueAt) || !areAlike(report, this.#handling.report))
      return false;
    const labelBytes =
      this.#uniform && label === this.#labels[0] ? label.bytes : this.#labelBytes + label.bytes;
    return this.#length + BODY_FRAMING_BYTES + bodyBytes + labelBytes <= BUNDLE_BYTES;
  }

  add(body: Body, bodyBytes: number, label: Label, dueAt?: number): Promise<Sent> {
    this.append(body, bodyBytes, label, dueAt);
    return new Promise(this.#enlist);
  }

  /** Adds a message of a transaction, which is answered as a whole. */
  append(body: Body, bodyBytes: number, label: Label, dueAt = -Infinity): void {
    this.#lastDueAt = Math.max(this.#lastDueAt, dueAt);
    this.#reserve(BODY_FRAMING_BYTES + bodyBytes);
    const block = this.#block;
    let at = this.#length;
    block[at++] = BODY_TAG;
    let rest = bodyBytes;
    for (; rest > 0x7f; rest >>>= 7) block[at++] = (rest & 0x7f) | 0x80;
    block[at++] = rest;
    if (typeof body === "string") block.write(body, at, bodyBytes);
    else block.set(body, at);
    this.#length = at + bodyBytes;

    const previous = this.#labels.at(-1);
    if (previous === undefined) this.weight += DRAFT_OVERHEAD_BYTES;
    else if (previous !== label) this.#uniform = false;
    this.weight += SEND_OVERHEAD_BYTES + bodyBytes + (previous === label ? 0 : label.bytes);
    this.#labels.push(label);
    this.#labelBytes += label.bytes;
  }

  /** Completes the block. No message may join after this. */
  seal(): void {
    if (this.#sealed) return;
    this.#sealed = true;
    const { large } = this.#handling;
    if (large || !this.#uniform || this.#labels[0] !== BLANK_LABEL) {
      const labels = this.#uniform ? this.#labels.slice(0, 1) : this.#labels;
      // Two encoded messages, one after the other, read as one with the fields of both.
      const tail = encodeBlock({
        bodies: [],
        properties: labels.map((label) => label.properties),
        largeBytes: large && BigInt(large.bytes),
      });
      this.#reserve(tail.length);
      this.#block.set(tail, this.#length);
      this.#length += tail.length;
    }
    this.#block = this.#block.subarray(0, this.#length);
    this.#checksum = crc32(this.#block);
  }

  submission(clock: Clock): MessageInitShape<typeof SubmissionSchema> {
    const { request, large } = this.#handling;
    return Object.assign(this.part(clock), {
      sequence: BigInt(this.sequence),
      request,
      large: large && writeLargeBody(large),
    });
  }

  part(clock: Clock): Omit<MessageInitShape<typeof PartSchema>, `$${string}`> {
    const now = clock.now();
    const { priority, expiresAt, dueAt, report } = this.#handling;
    return {
      address: this.address,
      priority,
      ttlMs: expiresAt === undefined ? undefined : BigInt(Math.max(0, Math.floor(expiresAt - now))),
      delayMs:
        dueAt === undefined
          ? undefined
          : BigInt(Math.max(0, Math.ceil(Math.max(dueAt, this.#lastDueAt) - now))),
      postmark: dueAt === undefined ? undefined : postmarkOf(clock),
      report: report?.events,
      block: this.#block,
      checksum: this.#checksum,
    };
  }

  answer(node: string, outcome: Outcome): void {
    readVerdicts(node, outcome, this.#resolvers.length, (offset, result) =>
      result instanceof HopmqError ? this.#rejecters[offset]?.(result) : this.#resolvers[offset]?.(result),
    );
    this.#forget();
  }

  fail(error: HopmqError): void {
    for (const reject of this.#rejecters) reject(error);
    this.#forget();
  }

  /** The outbox remembers the last draft for each address, which must not pin its messages. */
  #forget(): void {
    this.#sealed = true;
    giveBackBuffer(this.#block);
    this.#block = Buffer.alloc(0);
    this.#resolvers.length = this.#rejecters.length = this.#labels.length = 0;
  }

  #reserve(bytes: number): void {
    const needed = this.#length + bytes;
    if (needed <= this.#block.length) return;
    const grown = borrowBuffer(Math.max(needed, Math.min(4 * this.#block.length, BUNDLE_BYTES)));
    this.#block.copy(grown, 0, 0, this.#length);
    this.#block = grown;
  }
}

/** Tells what became of each of `count` messages, or of none if the outcome makes no sense. */
export function readVerdicts(
  node: string,
  { verdicts, run, firstId }: Outcome,
  count: number,
  tell: (offset: number, result: Sent | HopmqError) => void,
): void {
  demand(
    verdicts.reduce((sum, verdict) => sum + verdict.count, 0) === count,
    "an outcome has the wrong count",
  );
  const first = readNumber(firstId);
  let offset = 0;
  for (const { count: alike, recipients, refusal, duplicateOf } of verdicts) {
    const shift = duplicateOf ? readNumber(duplicateOf.firstId) - offset : first;
    const duplicate = duplicateOf !== undefined;
    const error = refusal && readFailure(refusal);
    for (const end = offset + alike; offset < end; offset++)
      tell(
        offset,
        error ?? { id: messageId(node, duplicateOf?.run ?? run, shift + offset), duplicate, recipients },
      );
  }
}

function areDueTogether(a: number | undefined, b: number | undefined): boolean {
  return a === undefined || b === undefined ? a === b : Math.abs(a - b) <= DELAY_TOLERANCE_MS;
}

function areAlike(a: ReportRequest | undefined, b: ReportRequest | undefined): boolean {
  if (!a || !b) return a === b;
  return (
    a.replyTo === b.replyTo && a.correlationId === b.correlationId && a.events.join() === b.events.join()
  );
}
