import type { Clock } from "../model/clock.js";
import type { HopmqError } from "../model/errors.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import { plural } from "../model/text.js";
import { SILENT_BEATS } from "../transport/heartbeat.js";
import { WHOLE_LINK } from "./frames.js";
import type { HoldUp } from "./sender.js";

export type LinkState = "up" | "down" | "stalled" | "paused";

/** What a link's state follows from. */
export interface LinkFacts {
  readonly pausedHere: boolean;
  /** What the neighbour has paused, and why. */
  readonly pauses: ReadonlyMap<string, string>;
  readonly session: { readonly heartbeatMs: number; readonly holdUp: HoldUp | undefined } | undefined;
  /** Why the last session or attempt ended. */
  readonly failure: HopmqError | undefined;
}

/** A link's state, its reason and how long it has lasted. It logs each change. */
export class LinkStatus {
  readonly #peer: string;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #quietLog: Log;
  state: LinkState = "down";
  reason = "";
  #since: number;

  constructor(peer: string, clock: Clock, log: Log) {
    this.#peer = peer;
    this.#clock = clock;
    this.#log = log;
    this.#quietLog = sparingly(log, clock);
    this.#since = clock.now();
  }

  get sinceMs(): number {
    return Math.floor(this.#clock.now() - this.#since);
  }

  update(facts: LinkFacts): void {
    const [state, reason] = this.#judge(facts);
    const changed = state !== this.state;
    const newFailure = state === "down" && reason !== this.reason && facts.failure !== undefined;
    this.state = state;
    this.reason = reason;
    if (changed) this.#since = this.#clock.now();
    if (!changed && !newFailure) return;
    const code = state === "down" ? facts.failure?.code : undefined;
    const needsPerson = code === "REFUSED" || code === "PROTOCOL_ERROR";
    const level = needsPerson ? "error" : state === "down" || state === "stalled" ? "warn" : "info";
    const line = `The link to ${this.#peer} is ${state}. ${reason}`.trimEnd();
    (changed ? this.#log : this.#quietLog)[level]({ peer: this.#peer, state, ...(code && { code }) }, line);
  }

  #judge({ pausedHere, pauses, session, failure }: LinkFacts): [LinkState, reason: string] {
    const peer = this.#peer;
    if (pausedHere) return ["paused", `An operator paused it here. "hopmq link resume ${peer}" resumes it.`];
    if (!session) return ["down", failure?.message ?? `${peer} has not connected yet.`];
    const pausedThere = pauses.get(WHOLE_LINK);
    if (pausedThere !== undefined) return ["paused", pausedThere];
    const { holdUp, heartbeatMs } = session;
    if (holdUp && this.#clock.now() - holdUp.since >= SILENT_BEATS * heartbeatMs) {
      const fault = holdUp.cause === "credit" ? "takes nothing more" : "does not acknowledge what it is sent";
      return ["stalled", `${peer} answers, but ${fault}. Check its disk and its log.`];
    }
    const [first] = pauses;
    if (!first) return ["up", ""];
    const others = pauses.size > 1 ? `, and ${plural(pauses.size - 1, "other lane")}` : "";
    return ["up", `${peer} has paused ${first[0]} (${first[1]})${others}.`];
  }
}
