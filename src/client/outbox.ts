import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Outcome, SubmissionSchema } from "../gen/hopmq/v1/messaging_pb.js";
import { formatAddress, parseAddress } from "../model/address.js";
import type { Clock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { BUNDLE_BYTES, MAX_PRIORITY } from "../model/limits.js";
import { formatSize, MiB } from "../model/units.js";
import { checkText } from "./arguments.js";
import type { Body } from "./body.js";
import { Deferred } from "./deferred.js";
import { Draft } from "./draft.js";
import type { Handling, Sent } from "./draft.js";
import type { Label } from "./label.js";

/** `ready` holds a sender at this: enough to keep the window full, and little enough to stay in cache. */
const READY_BYTES = 8 * MiB;

/** Addresses that are remembered as parsed. Forgetting them costs time and nothing else. */
const MAX_REMEMBERED = 4096;

/** Room for a bundle that is a little larger than the last. */
const SLACK_BYTES = 64;

/** The place in `latest` of the sends that leave their priority to the node. */
const UNSTATED = MAX_PRIORITY + 1;

/** What travels under one sequence: messages for one address, transactions, or decisions. */
export interface Posting {
  /** What it counts for in the node's window, and in the send buffer. */
  readonly bytes: number;
  readonly weight: number;
  /** Given when it is first transmitted. */
  sequence: number;
  /** When it was first seen waiting for an absent node. */
  waitingSince: number | undefined;
  /** Nothing may join after this. */
  seal(): void;
  submission(clock: Clock): MessageInitShape<typeof SubmissionSchema>;
  /** Settles every call, or none if the outcome makes no sense. */
  answer(node: string, outcome: Outcome): void;
  fail(error: HopmqError): void;
}

export interface Destination {
  readonly address: string;
  /** By priority. `orders` and `orders@NODE` share these while they are one queue, or its order would be lost. */
  readonly latest: (Draft | undefined)[];
}

/** The send buffer: gathers messages into drafts, in order, and bounds the memory that they hold. */
export class Outbox {
  /** What has never been transmitted, oldest first. */
  readonly waiting: Posting[] = [];
  readonly #destinations = new Map<string, Destination>();
  readonly #maxBytes: number;
  readonly #readyBytes: number;
  #node = "";
  #bytes = 0;
  /** Stands until the buffer has drained, so that what is refused is one unbroken run of sends. */
  #overflow: HopmqError | undefined;
  #room: Deferred | undefined;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.#readyBytes = Math.min(READY_BYTES, maxBytes / 2);
  }

  /** Whether every send has had its outcome. */
  get empty(): boolean {
    return this.#bytes === 0;
  }

  /** Names the node that an address without one leads to. */
  sendThrough(node: string): void {
    if (node !== this.#node) this.#destinations.clear();
    this.#node = node;
  }

  add(address: string, handling: Handling, body: Body, bodyBytes: number, label: Label): Promise<Sent> {
    const destination = this.destinationOf(address);
    this.#demandRoom();
    const { latest } = destination;
    const { priority } = handling;
    const slot = priority ?? UNSTATED;
    // Only the node knows which priority an unstated one is, so no send may pass one of the other kind.
    if (priority === undefined) latest.fill(undefined, 0, UNSTATED);
    else latest[UNSTATED] = undefined;
    let draft = latest[slot];
    if (draft?.address !== destination.address || !draft.fits(bodyBytes, label, handling)) {
      const expectedBytes = Math.min((draft?.bytes ?? 0) + SLACK_BYTES, BUNDLE_BYTES);
      draft = latest[slot] = new Draft(destination.address, handling, expectedBytes);
      this.waiting.push(draft);
    }
    const before = draft.weight;
    const sent = draft.add(body, bodyBytes, label, handling.dueAt);
    this.#bytes += draft.weight - before;
    return sent;
  }

  /** Lets `add` put something in a posting that is new, or is waiting here. */
  consign<Result>(posting: Posting, add: () => Result): Result {
    this.#demandRoom();
    const before = posting.weight;
    const result = add();
    if (before === 0) this.waiting.push(posting);
    this.#bytes += posting.weight - before;
    return result;
  }

  destinationOf(address: string): Destination {
    return this.#destinations.get(address) ?? this.#remember(address);
  }

  /** Gives back the room of a posting whose calls are settled. */
  release({ weight }: Posting): void {
    this.#bytes -= weight;
    if (this.#bytes >= this.#readyBytes) return;
    this.#room?.resolve();
    this.#room = this.#overflow = undefined;
  }

  ready(): Promise<void> {
    return this.#bytes < this.#readyBytes ? Promise.resolve() : (this.#room ??= new Deferred()).promise;
  }

  #demandRoom(): void {
    if (this.#bytes >= this.#maxBytes) this.#overflow ??= bufferFull(this.#maxBytes);
    if (this.#overflow !== undefined) throw this.#overflow;
  }

  #remember(written: string): Destination {
    const address = parseAddress(checkText(written, "An address"));
    const inFull = formatAddress(
      address.kind === "queue" ? { ...address, node: address.node ?? this.#node } : address,
    );
    if (this.#destinations.size >= MAX_REMEMBERED) this.#destinations.clear();
    const latest = this.#destinations.get(inFull)?.latest ?? [];
    const destination = { address: formatAddress(address), latest };
    this.#destinations.set(inFull, { address: inFull, latest }).set(written, destination);
    return destination;
  }
}

function bufferFull(maxBytes: number): HopmqError {
  return new HopmqError(
    "BUFFER_FULL",
    `Sends of ${formatSize(maxBytes)} are waiting for the node, so no more are taken until they have gone. ` +
      "Await your sends, or await ready() before each.",
  );
}
