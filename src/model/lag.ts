import type { Postmark } from "../gen/hopmq/v1/postmark_pb.js";
import type { Clock } from "./clock.js";

/** More than two clocks drift apart, even while both are being slewed. */
const DRIFT = 0.001;

/** Postmarks and the wall clock are in whole milliseconds. */
const ROUNDING_MS = 2;

/** It bounds how early a message can be if both of a sender's clocks stand still, as in a paused virtual machine. */
const MAX_LAG_MS = 1000;

/** Goes with a delay that has just been reckoned. */
export function postmarkOf(clock: Clock): { steadyMs: bigint; wallMs: bigint } {
  return { steadyMs: BigInt(Math.floor(clock.now())), wallMs: BigInt(Math.floor(clock.wall())) };
}

/**
 * A delay travels as the time that is left, and would grow by however long it waits in a busy stream. This finds how
 * much longer a postmark took than the quickest before it, for which the clocks of the two ends need not agree.
 *
 * Both of the sender's clocks must say so: the monotonic one stops while a machine sleeps, and the other can be set back.
 */
export class Lag {
  readonly #clock: Clock;
  /** The least that this end's clock has been ahead of each of the sender's. */
  #steadyLeadMs = Infinity;
  #wallLeadMs = Infinity;
  #lastAt = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** By this end's monotonic clock, the latest that something which arrives now can have been sent. */
  sentAt(postmark: Postmark | undefined): number {
    const now = this.#clock.now();
    if (!postmark) return now;
    const driftMs = Math.abs(now - this.#lastAt) * DRIFT;
    const steadyLeadMs = now - Number(postmark.steadyMs);
    const wallLeadMs = now - Number(postmark.wallMs);
    this.#lastAt = now;
    this.#steadyLeadMs = Math.min(this.#steadyLeadMs + driftMs, steadyLeadMs);
    this.#wallLeadMs = Math.min(this.#wallLeadMs + driftMs, wallLeadMs);
    const lagMs = Math.min(steadyLeadMs - this.#steadyLeadMs, wallLeadMs - this.#wallLeadMs, MAX_LAG_MS);
    return now - Math.max(0, lagMs - ROUNDING_MS);
  }
}
