import { redialDelayMs } from "../model/backoff.js";
import { HopmqError, toHopmqError } from "../model/errors.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import { planOf } from "../routing/plan.js";
import type { Plan } from "../routing/plan.js";
import { openStore } from "./open-store.js";
import { Run } from "./run.js";
import type { OpenedStore, RunSurroundings } from "./run.js";

/** A run, or a spell of standing by, that ends sooner than this counts as a failed attempt, so a failing disk is not hammered. */
const STEADY_MS = 10_000;

/** A node's life: one run after another, each from a fresh opening of the store, until it is stopped. */
export class Node {
  readonly #plan: Plan;
  readonly #surroundings: RunSurroundings;
  readonly #quietLog: Log;
  #life = Promise.resolve();
  /** The run, or why there is none. */
  #current: Run | HopmqError;
  readonly #stopped = new AbortController();
  #stopWaiting: (() => void) | undefined;
  /** The last role that it has logged is that of the standby. A failure of the database does not change that. */
  #stoodBy = false;

  constructor(plan: Plan, surroundings: RunSurroundings) {
    this.#plan = plan;
    this.#surroundings = surroundings;
    this.#quietLog = sparingly(surroundings.log, surroundings.clock);
    this.#current = new HopmqError("UNREACHABLE", `${plan.node} is starting.`);
  }

  /** Without a store, it keeps trying to open one. */
  start(opened: OpenedStore | undefined): void {
    this.#life = this.#live(opened);
  }

  /** Between runs this throws, with an error that tells the caller to try again. */
  get run(): Run {
    if (this.#current instanceof HopmqError) throw this.#current;
    return this.#current;
  }

  /** Resolves once the store is closed. */
  stop(): Promise<void> {
    if (!this.#stopping && this.#current instanceof Run) this.#current.stop();
    this.#stopped.abort();
    this.#current = new HopmqError("UNREACHABLE", `${this.#plan.node} is stopping.`);
    this.#stopWaiting?.();
    return this.#life;
  }

  get #stopping(): boolean {
    return this.#stopped.signal.aborted;
  }

  async #live(opened: OpenedStore | undefined): Promise<void> {
    const { clock } = this.#surroundings;
    let suspected: string[] = [];
    for (let failures = 0; opened || !this.#stopping;) {
      const startedAt = clock.now();
      try {
        if (!opened) await this.#wait(failures++);
        if (!opened && this.#stopping) return;
        opened ??= await this.#openWhenVacant(suspected);
        suspected = [];
        if (opened && !this.#stopping) await this.#runUntilEnded(opened);
      } catch (thrown) {
        const error = toHopmqError(thrown);
        if (opened && error.code === "STORE_DAMAGED") suspected = [error.message];
        if (clock.now() - startedAt >= STEADY_MS) failures = 0;
        this.#report(error);
      }
      await opened?.store.close().catch((error: unknown) => this.#report(toHopmqError(error)));
      opened = undefined;
    }
  }

  /** Stands by for as long as another process has the store. Gives nothing if the node is stopped meanwhile. */
  async #openWhenVacant(suspected: readonly string[]): Promise<OpenedStore | undefined> {
    const { disk, log } = this.#surroundings;
    const { node } = this.#plan;
    for (;;) {
      try {
        const opened = await openStore(this.#plan, this.#surroundings, suspected);
        if (this.#stoodBy) log.info({ role: "active" }, `${node} has taken over, and is active.`);
        this.#stoodBy = false;
        return opened;
      } catch (error) {
        if (!disk.vacated || toHopmqError(error).code !== "STORE_LOCKED") throw error;
      }
      if (this.#stopping) return undefined;
      this.#stoodBy = true;
      log.info({ role: "standby" }, `${node} is standing by: another process has its store.`);
      this.#current = new HopmqError("UNREACHABLE", `This is the standby of ${node}. Try its other address.`);
      await disk.vacated(this.#stopped.signal);
      if (this.#stopping) return undefined;
    }
  }

  /** Rejects unless the run was stopped. */
  #runUntilEnded(opened: OpenedStore): Promise<void> {
    // A plan follows the records of one run.
    const run = new Run(planOf(this.#plan.topology, this.#plan.node), this.#surroundings, opened);
    if (this.#current instanceof HopmqError && this.#current.code === "STORE_FAILED") {
      this.#quietLog.info({ run: run.id }, "The store is open again.");
    }
    this.#current = run;
    return new Promise((resolve, reject) => {
      run.scope.onEnd((reason) => {
        if (this.#stopping && reason.code === "CLOSED") return resolve();
        this.#current = this.#unavailable(reason);
        reject(reason);
      });
    });
  }

  #report(error: HopmqError): void {
    const { code, message, cause } = error;
    const stack = code === "INTERNAL" && cause instanceof Error ? { stack: cause.stack } : {};
    this.#quietLog.error(
      { code, ...stack },
      `Nothing is taken until the store has been opened again. ${message}`,
    );
    this.#current = this.#unavailable(error);
  }

  #unavailable({ message }: HopmqError): HopmqError {
    return new HopmqError(
      "STORE_FAILED",
      `${this.#plan.node} cannot use its store, and keeps trying. ${message}`,
    );
  }

  #wait(failures: number): Promise<void> {
    const { clock, random } = this.#surroundings;
    return new Promise((resolve) => {
      const cancel = clock.after(redialDelayMs(failures, random()), resolve);
      this.#stopWaiting = () => {
        cancel();
        resolve();
      };
    });
  }
}
