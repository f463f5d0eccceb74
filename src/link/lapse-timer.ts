import type { Cancel, Clock } from "../model/clock.js";

/** A watch beyond a link outlasts an outage of this long, which covers a redial or a restart of this node. */
const LAPSE_MS = 5000;

/** Says when a link has been down for so long that the records of the nodes beyond it lapse. */
export class LapseTimer {
  readonly #clock: Clock;
  readonly #lapse: () => void;
  #state: "idle" | "running" | "lapsed" = "idle";
  #cancel: Cancel = () => {};

  constructor(clock: Clock, lapse: () => void) {
    this.#clock = clock;
    this.#lapse = lapse;
  }

  up(): void {
    if (this.#state === "running") this.#cancel();
    this.#state = "idle";
  }

  down(): void {
    if (this.#state === "idle") this.#start();
  }

  /** More nodes may now lie beyond the link. */
  routesChanged(): void {
    if (this.#state === "lapsed") this.#start();
  }

  #start(): void {
    this.#state = "running";
    this.#cancel = this.#clock.after(LAPSE_MS, () => {
      this.#state = "lapsed";
      this.#lapse();
    });
  }
}
