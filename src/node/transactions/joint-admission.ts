import assert from "node:assert";
import { bodyBytesOf } from "../../model/block.js";
import { formatTarget, queueOf } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { laneName } from "../../model/flow.js";
import { FAN_OUT } from "../../model/names.js";
import { partitionPoint } from "../../model/sorted.js";
import type { Member } from "../../model/transaction.js";
import { capacityOf, roomOnLoan } from "../origin/admission.js";
import type { Gate } from "../origin/admission.js";
import type { Capacity } from "../router/capacity.js";
import type { OriginParts } from "../origin/origin.js";
import { isBatch, mayHearOfOriginal } from "../origin/part.js";
import type { Batch } from "../origin/part.js";
import { hasKey } from "./joint-origin.js";
import type { Division } from "./joint-origin.js";

/** A queue or a lane that refuses its senders when it is full, and what has been let into it so far. */
interface Account {
  readonly name: string;
  readonly capacity: Capacity;
  depth: number;
  bytes: number;
}

/** What all the messages of a batch have to fit. */
interface Terms {
  readonly account: Account | HopmqError | undefined;
  /** A message's share of what its block takes beside the bodies. */
  readonly overheadBytes: number;
  /** Worked out only when the node is short of room. */
  loanBytes?: number;
}

/**
 * Admits the transactions of a group one after the other, each whole or not at all, before any has been stored.
 * It lasts for one tick.
 */
export class JointAdmission {
  readonly #gate: Gate;
  readonly #keys: OriginParts["keys"];
  readonly #divisions: readonly Division[];
  readonly #roomBytes: number;
  readonly #terms = new Map<Batch, Terms>();
  readonly #accounts = new Map<string, Account>();
  #diskBytes = 0;
  #keysUsed = 0;

  constructor({ plan, queues, context, space, keys }: OriginParts, divisions: readonly Division[]) {
    this.#gate = { plan, queues, totals: context.totals, space };
    this.#keys = keys;
    this.#divisions = divisions;
    this.#roomBytes = space.roomForSends;
  }

  /**
   * Why a transaction is refused, if it is. `vacated` has the name of a queue for each message that it acknowledges
   * there. It may put another in that one's place, or it could never work on a full queue that it also sends to.
   */
  admit(members: readonly Member[], vacated: string[] = []): HopmqError | undefined {
    const [diskBytes, keysUsed] = [this.#diskBytes, this.#keysUsed];
    const charged: { account: Account; bytes: number }[] = [];
    for (const member of members) {
      const refusal = this.#charge(member, vacated, charged);
      if (!refusal) continue;
      [this.#diskBytes, this.#keysUsed] = [diskBytes, keysUsed];
      for (const { account, bytes } of charged) {
        account.depth--;
        account.bytes -= bytes;
      }
      return refusal;
    }
    return undefined;
  }

  #charge(
    { part, offset }: Member,
    vacated: string[],
    charged: { account: Account; bytes: number }[],
  ): HopmqError | undefined {
    const division = this.#divisions[part];
    const stretch = division?.stretches[partitionPoint(division.stretches, ({ end }) => end <= offset)];
    assert(division && stretch, "a message was not divided");
    if (mayHearOfOriginal(stretch) && division.keyed?.originalAt(offset)) return undefined;
    if (!isBatch(stretch)) return stretch.way;
    const terms = this.#terms.get(stretch) ?? this.#termsOf(division, stretch);
    const { account } = terms;
    if (account instanceof HopmqError) return account;
    if (hasKey(division, offset) && ++this.#keysUsed > this.#keys.room) return this.#keys.refusal();

    const bytes = division.submission.messages.bodies[offset]?.length ?? 0;
    this.#diskBytes += bytes + terms.overheadBytes;
    if (this.#diskBytes > this.#roomBytes) {
      terms.loanBytes ??= roomOnLoan(this.#gate, { ...stretch, legs: stretch.way.legs });
      if (this.#diskBytes > terms.loanBytes) return this.#gate.space.refusal();
    }
    if (!account) return undefined;
    if (!fits(account, bytes)) {
      const place = vacated.indexOf(account.name);
      if (place < 0) return account.capacity.full(account.depth);
      vacated.splice(place, 1);
      return undefined;
    }
    account.depth++;
    account.bytes += bytes;
    charged.push({ account, bytes });
    return undefined;
  }

  #termsOf({ submission: { block, messages } }: Division, batch: Batch): Terms {
    const overheadBytes = (block.length - bodyBytesOf(messages)) / messages.bodies.length;
    const terms = { account: this.#accountOf(batch), overheadBytes };
    this.#terms.set(batch, terms);
    return terms;
  }

  /** As for any send, one full queue among many does not refuse a message for all of them. */
  #accountOf({ way: { legs }, priority }: Batch): Terms["account"] {
    const [leg] = legs;
    const capacity = leg && leg.queue !== FAN_OUT ? capacityOf(this.#gate, leg, priority) : undefined;
    if (!leg || !capacity) return undefined;
    if (capacity instanceof HopmqError) return capacity;
    const isHere = leg.node === this.#gate.plan.node;
    const name = isHere ? formatTarget({ node: leg.node, queue: queueOf(leg) }) : laneName(leg, priority);
    const account = this.#accounts.get(name) ?? { name, capacity, depth: 0, bytes: 0 };
    this.#accounts.set(name, account);
    return account;
  }
}

/** What is empty takes one message of any size. */
function fits({ capacity, depth, bytes }: Account, moreBytes: number): boolean {
  return depth < capacity.depth && (bytes + moreBytes <= capacity.bytes || (capacity.isEmpty && depth === 0));
}
