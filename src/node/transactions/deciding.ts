import type { Caller } from "../../access/caller.js";
import { ADMIN } from "../../access/need.js";
import { HopmqError } from "../../model/errors.js";
import type { Decision, PreparedId } from "../../model/transaction.js";
import { formatDuration, MiB } from "../../model/units.js";
import type { QueueContext } from "../../queues/context.js";
import { subgroup } from "./group.js";
import type { Group } from "./group.js";
import { DAMAGED } from "./half-messages.js";
import type { JointOrigin } from "./joint-origin.js";
import { STATE } from "./register.js";
import type { Prepared, Register } from "./register.js";

export interface Motion extends PreparedId {
  readonly decision: Decision;
}

/** Whether a decision was the first on its transaction, or repeated that. Or why it is refused. */
export type Ruling = "first" | "repeated" | HopmqError;

export interface DecidingOptions {
  readonly dryRun?: boolean;
  /** What is "cleared" comes from those who were asked. */
  readonly caller: Caller | "cleared";
}

export interface DecidingParts {
  readonly context: QueueContext;
  readonly register: Register;
  readonly origin: JointOrigin;
}

/** A few decisions can release a great deal. This bounds what they add to one batch. */
const BYTES_PER_COMMIT = 8 * MiB;

/**
 * Carries out decisions, in order. Those that follow the order of one group are one step, so that their messages share
 * bundles. A step is done whole or not at all. Should the run end between two, asking again finishes the rest.
 */
export class Deciding {
  readonly #parts: DecidingParts;
  readonly #motions: readonly Motion[];
  readonly #options: DecidingOptions;
  readonly #rulings: Ruling[] = [];
  /** What the step under way commits. Only the intake decides, so that cannot change while the step waits. */
  #released: Group | undefined;
  #releasedBytes = 0;

  constructor(parts: DecidingParts, motions: readonly Motion[], options: DecidingOptions) {
    this.#parts = parts;
    this.#motions = motions;
    this.#options = options;
  }

  /** For a job of the intake. One ruling for each motion. If undefined, ask again from `wake`. */
  advance(wake: () => void): readonly Ruling[] | undefined {
    const { context, register } = this.#parts;
    const motions = this.#motions;
    if (
      this.#rulings.length === 0 &&
      !register.ready([...new Set(motions.map(({ serial }) => serial))], wake)
    )
      return undefined;
    while (this.#rulings.length < motions.length) {
      if (this.#releasedBytes >= BYTES_PER_COMMIT) {
        this.#releasedBytes = 0;
        context.committer.afterCommit(wake);
        return undefined;
      }
      const rulings = this.#step(stepFrom(motions, this.#rulings.length), wake);
      if (!rulings) return undefined;
      this.#rulings.push(...rulings);
    }
    return this.#rulings;
  }

  #step(motions: readonly Motion[], wake: () => void): Ruling[] | undefined {
    const { register } = this.#parts;
    const serial = motions[0]?.serial ?? 0;
    if (!register.ready([serial], wake)) return undefined;
    const prepared = register.get(serial);
    let rulings = motions.map((motion) => this.#judge(prepared, motion));
    const firsts = (): Motion[] => motions.filter((_, index) => rulings[index] === "first");
    if (!prepared || this.#options.dryRun) return rulings;

    const commits = firsts().filter(({ decision }) => decision === "commit");
    const released = commits.length === 0 || this.#release(prepared, commits, wake);
    if (!released) return undefined;
    if (released instanceof HopmqError)
      rulings = rulings.map((ruling, index) =>
        ruling === "first" && motions[index]?.decision === "commit" ? released : ruling,
      );
    if (rulings.includes("first")) register.decide(serial, firsts());
    return rulings;
  }

  #judge(prepared: Prepared | undefined, { node, run, index, decision }: Motion): Ruling {
    const { context, register } = this.#parts;
    const state = node === context.node && prepared?.run === run ? prepared.states[index] : undefined;
    if (!prepared || state === undefined || state === STATE.refused)
      return unknown(node, context.node, register);
    const { caller } = this.#options;
    if (caller !== "cleared" && caller.owner !== prepared.owner && !caller.may(ADMIN))
      return caller.refuse(
        "Another client prepared this transaction. Only it, or an administrator, may decide it.",
      );
    if (state === STATE.undecided) return "first";
    return state === STATE[decision] ? "repeated" : conflict(decision);
  }

  /** Routes the messages of transactions, or says why that can never be. If false, ask again from `wake`. */
  #release({ stowage }: Prepared, commits: readonly Motion[], wake: () => void): boolean | HopmqError {
    const { register, origin } = this.#parts;
    if (!this.#released) {
      const group = stowage ? register.messages.get(stowage, wake) : DAMAGED;
      if (!group) return false;
      if (group === DAMAGED) return damaged();
      this.#released = subgroup(
        group,
        commits.map(({ index }) => index),
      );
    }
    const { parts } = this.#released;
    const divisions = origin.divide(parts, wake);
    if (!divisions) return false;
    origin.send(divisions);
    this.#released = undefined;
    for (const { block } of parts) this.#releasedBytes += block.length;
    return true;
  }
}

/** The motions from `start` on that are for one group, by rising index. */
function stepFrom(motions: readonly Motion[], start: number): Motion[] {
  let end = start + 1;
  while (follows(motions[end], motions[end - 1])) end++;
  return motions.slice(start, end);
}

function follows(next: Motion | undefined, last: Motion | undefined): boolean {
  return next !== undefined && next.serial === last?.serial && next.index > last.index;
}

function unknown(origin: string, node: string, { memoryMs }: Register): HopmqError {
  const why =
    origin === node
      ? `It was decided over ${formatDuration(memoryMs)} ago, or the store has been replaced. Check the id.`
      : "Ask the node that its id begins with.";
  return new HopmqError("NOT_FOUND", `${node} has no such transaction. ${why}`);
}

function conflict(decision: Decision): HopmqError {
  const [first, second] = decision === "commit" ? ["rolled back", "committed"] : ["committed", "rolled back"];
  return new HopmqError(
    "ALREADY_DECIDED",
    `The transaction has been ${first}, so it cannot be ${second}. The first decision is final: if this is a ` +
      "surprise, see how its producer answers checks.",
  );
}

function damaged(): HopmqError {
  return new HopmqError(
    "STORE_DAMAGED",
    "The messages of the transaction are damaged on the disk. Roll it back, and send them again.",
  );
}
