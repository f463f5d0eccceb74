import type { Clock } from "../model/clock.js";
import type { HopmqError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { plural } from "../model/text.js";
import { MAX_LOGGED_ACTS, MAX_LOGGED_CALLERS, MAX_LOGGED_REFUSALS } from "./limits.js";
import { capitalised } from "./policy.js";

export interface Actor {
  /** As in "the client ledger". */
  readonly who: string;
  /** Where it calls from, unless it is a neighbour. */
  readonly remote?: string;
}

const WINDOW_MS = 60_000;

/** Who was refused, and who changed what. It is given names and addresses, and never a body or a key. */
export class Audit {
  readonly #log: Log;
  // Apart, so that a flood of refusals cannot hide an act.
  readonly #refusals: Ration;
  readonly #acts: Ration;

  constructor(log: Log, clock: Clock) {
    const summary = (noun: string) => (who: string, omitted: number) =>
      log.warn({ audit: "omitted", who, omitted }, `The log leaves out ${plural(omitted, noun)} of ${who}.`);
    this.#log = log;
    this.#refusals = new Ration(clock, MAX_LOGGED_REFUSALS, summary("more refusal"));
    this.#acts = new Ration(clock, MAX_LOGGED_ACTS, summary("more act"));
  }

  refused({ who, remote }: Actor, { code, message }: HopmqError): void {
    if (this.#refusals.take(who, message))
      this.#log.warn({ audit: "refusal", code, who, remote }, `Refused ${who}. ${message}`);
  }

  /** `deed` is as in "purge orders". It is logged before it is done, so that a crash cannot hide it. */
  acts({ who, remote }: Actor, deed: string): void {
    if (this.#acts.take(who))
      this.#log.info({ audit: "act", who, remote }, `${capitalised(who)} asks to ${deed}.`);
  }
}

interface Share {
  lines: number;
  omitted: number;
  readonly said: Set<string>;
}

/** So many lines a minute for each actor, so that one cannot drown out another. The rest are counted. */
class Ration {
  readonly #clock: Clock;
  readonly #most: number;
  readonly #summarise: (who: string, omitted: number) => void;
  readonly #shares = new Map<string, Share>();

  constructor(clock: Clock, most: number, summarise: (who: string, omitted: number) => void) {
    this.#clock = clock;
    this.#most = most;
    this.#summarise = summarise;
  }

  /** Whether a line may be written. With its `text`, it is written only once. */
  take(who: string, text?: string): boolean {
    if (this.#shares.size === 0) this.#clock.after(WINDOW_MS, () => this.#close());
    const name = this.#shares.has(who) || this.#shares.size < MAX_LOGGED_CALLERS ? who : "other callers";
    const share = this.#shares.get(name) ?? { lines: 0, omitted: 0, said: new Set() };
    this.#shares.set(name, share);
    if (share.lines === this.#most || (text !== undefined && share.said.has(text))) {
      share.omitted++;
      return false;
    }
    share.lines++;
    if (text !== undefined) share.said.add(text);
    return true;
  }

  #close(): void {
    for (const [who, { omitted }] of this.#shares) if (omitted > 0) this.#summarise(who, omitted);
    this.#shares.clear();
  }
}
