import type { Cancel, Clock } from "../model/clock.js";
import type { Log } from "../model/log.js";
import { formatDuration } from "../model/units.js";
import type { Neighbour } from "../topology/topology.js";
import { SILENT_BEATS } from "../transport/heartbeat.js";
import type { Verdicts } from "./directory/verdicts.js";

/** The first hold-down is as long as `failover_after`, or this. */
const MIN_HOLD_DOWN_MS = 1000;
/** Each relapse doubles it, up to this many times the first. */
const MAX_HOLD_DOWN_FACTOR = 16;
/** A link flaps if it goes down this often without working in between. Two may be two restarts. */
const FLAPS = 3;

/** Decides when one link has failed, and when it is taken back. */
export class Judge {
  readonly #neighbour: Neighbour;
  readonly #verdicts: Verdicts;
  readonly #clock: Clock;
  readonly #log: Log;
  #state: "starting" | "up" | "down" = "starting";
  #upSince = 0;
  /** What happens if the state lasts. */
  #cancel: Cancel;
  /** How often it has gone down since it last worked, and when it first did. */
  #drops = 0;
  #firstDropAt = 0;
  /** Its recent failures, and its drops while it was held down. */
  #strikes = 0;

  constructor(neighbour: Neighbour, verdicts: Verdicts, clock: Clock, log: Log) {
    this.#neighbour = neighbour;
    this.#verdicts = verdicts;
    this.#clock = clock;
    this.#log = log;
    // The neighbour of a node that lost power may take this long to notice, and to dial again.
    this.#cancel = clock.after(SILENT_BEATS * neighbour.link.heartbeatMs, () => this.down());
  }

  /** How much longer it has to stay up, if this end is holding it down. */
  get holdDownLeftMs(): number | undefined {
    if (this.#state !== "up" || !this.#verdicts.get(this.#neighbour.name)) return undefined;
    return Math.max(0, this.#upSince + this.#holdDownMs - this.#clock.now());
  }

  up(): void {
    if (this.#state === "up") return;
    this.#state = "up";
    this.#upSince = this.#clock.now();
    this.#cancel();
    const { name } = this.#neighbour;
    const failed = this.#verdicts.get(name) !== undefined;
    this.#verdicts.set(name, failed ? "held" : undefined);
    if (failed) this.#cancel = this.#clock.after(this.#holdDownMs, () => this.#takeBack());
  }

  down(): void {
    if (this.#state === "down") return;
    const { name, link } = this.#neighbour;
    const now = this.#clock.now();
    const failed = this.#verdicts.get(name) !== undefined;
    if (this.#state === "up" && failed) this.#strikes = Math.max(this.#strikes, 1) + 1;
    else if (now - this.#upSince >= 2 * MAX_HOLD_DOWN_FACTOR * this.#firstHoldDownMs) this.#strikes = 0;
    this.#state = "down";
    if (this.#drops++ === 0) this.#firstDropAt = now;
    const flaps = this.#drops >= FLAPS && !failed;
    const leftMs = link.failoverAfterMs - (flaps ? now - this.#firstDropAt : 0);
    this.#cancel();
    this.#cancel = this.#clock.after(Math.max(0, leftMs), () =>
      this.#fail(flaps ? "has flapped, and carried nothing," : "has been down"),
    );
  }

  /** A message has got across, one way or the other. */
  carried(): void {
    this.#drops = 0;
  }

  /** A session has ended, after this long without keeping a message waiting. An idle link can show no more. */
  lasted(ms: number): void {
    const { failoverAfterMs, heartbeatMs } = this.#neighbour.link;
    if (ms >= Math.min(failoverAfterMs, SILENT_BEATS * heartbeatMs)) this.#drops = 0;
  }

  get #firstHoldDownMs(): number {
    return Math.max(this.#neighbour.link.failoverAfterMs, MIN_HOLD_DOWN_MS);
  }

  get #holdDownMs(): number {
    return this.#firstHoldDownMs * Math.min(2 ** Math.max(0, this.#strikes - 1), MAX_HOLD_DOWN_FACTOR);
  }

  #fail(how: string): void {
    const { name, link } = this.#neighbour;
    if (!this.#verdicts.matters(name)) {
      this.#cancel = this.#verdicts.onceItMatters(name, () => this.#fail(how));
      return;
    }
    if (!this.#verdicts.get(name)) {
      this.#strikes++;
      const line = `The link to ${name} ${how} for ${formatDuration(link.failoverAfterMs)}, and has failed over.`;
      this.#log.warn({ peer: name }, line);
    }
    this.#verdicts.set(name, "down");
  }

  #takeBack(): void {
    const { name } = this.#neighbour;
    this.#drops = 0;
    this.#verdicts.set(name, undefined);
    const line = `The link to ${name} has stayed up for ${formatDuration(this.#holdDownMs)}, and is taken back.`;
    this.#log.info({ peer: name }, line);
  }
}
