import type { Scope } from "../model/scope.js";

/** Does all of its work and returns true, or does none and returns false, having passed `wake` on to a read. */
export type Job = (wake: () => void) => boolean;

/**
 * The one way into a node. Jobs run in the order in which they came, so one that has to read a record
 * first is not overtaken. Credit and windows bound how many can be waiting.
 */
export class Intake {
  readonly #scope: Scope;
  #jobs: Job[] = [];
  #done = 0;
  #open = true;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  add(job: Job): void {
    if (this.#open && this.#jobs.push(job) === 1) this.#scope.guard(this.#work);
  }

  /** Later jobs are dropped. They are never answered, so their senders bring them again. */
  close(): void {
    this.#open = false;
  }

  readonly #work = (): void => {
    for (let job = this.#jobs[this.#done]; job; job = this.#jobs[++this.#done]) {
      if (!job(this.#work)) return this.#forgetDone();
    }
    this.#forgetDone();
  };

  #forgetDone(): void {
    this.#jobs = this.#jobs.slice(this.#done);
    this.#done = 0;
  }
}
