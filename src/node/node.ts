import { redialDelayMs } from "../model/backoff.js";
import type { Cancel } from "../model/clock.js";
import { HopmqError, toHopmqError } from "../model/errors.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import { planOf } from "../routing/plan.js";
import type { Plan } from "../routing/plan.js";
import type { TopologyKeeper } from "./changing/topology-keeper.js";
import { windDown } from "./changing/wind-down.js";
import type { Lodger } from "./bindings/live-bindings.js";
import { openStore, readStore } from "./open-store.js";
import { Run } from "./run.js";
import type { OpenedStore, RunSurroundings } from "./run.js";

interface NodeSurroundings extends RunSurroundings {
  readonly keeper: TopologyKeeper;
}

/** The moment between two runs in a change of topology. The store stays open, so no standby takes over. */
interface Interlude {
  readonly over: Promise<void>;
  readonly end: () => void;
  readonly inherited: readonly Lodger[];
}

/** A run, or a spell of standing by, that ends sooner than this counts as a failed attempt, so a failing disk is not hammered. */
const STEADY_MS = 10_000;

/** A node's life: one run after another, each from what is in the store, until it is stopped. */
export class Node {
  readonly #plan: Plan;
  readonly #surroundings: NodeSurroundings;
  readonly #quietLog: Log;
  #life = Promise.resolve();
  /** The run, or why there is none. */
  #current: Run | HopmqError;
  readonly #stopped = new AbortController();
  #stopWaiting: (() => void) | undefined;
  /** The last role that it has logged is that of the standby. A failure of the database does not change that. */
  #stoodBy = false;
  #windingDown: Run | undefined;
  #interlude: Interlude | undefined;
  readonly #watchers = new Set<() => void>();

  constructor(plan: Plan, surroundings: NodeSurroundings) {
    this.#plan = plan;
    this.#surroundings = surroundings;
    this.#quietLog = sparingly(surroundings.log, surroundings.clock);
    this.#current = new HopmqError("UNREACHABLE", `${plan.node} is starting.`);
  }

  /** The keeper has prepared for it. Without a store, it keeps trying to open one. */
  start(opened: OpenedStore | undefined): void {
    this.#life = this.#live(opened);
  }

  /** Between runs this throws, with an error that tells the caller to try again. */
  get run(): Run {
    if (this.#current instanceof HopmqError) throw this.#current;
    return this.#current;
  }

  /** Whether it takes calls. It does during a change of topology, which only has them wait. */
  get ready(): boolean {
    return !this.#stopping && (this.#current instanceof Run || this.#interlude !== undefined);
  }

  /** Calls `watcher` whenever `ready` may have changed. */
  watch(watcher: () => void): Cancel {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /** Set while the topology changes. A caller that waits for it is spared being turned away. */
  get interlude(): Promise<void> | undefined {
    return this.#interlude?.over;
  }

  /** Lets consumers finish, ends the run, and begins one with the topology that the keeper has then. */
  renew(): void {
    const run = this.#current;
    if (!(run instanceof Run) || this.#windingDown === run) return;
    this.#windingDown = run;
    windDown(run, () => {
      if (this.#stopping) return;
      let end = (): void => {};
      const over = new Promise<void>((resolve) => (end = resolve));
      this.#interlude = { over, end, inherited: run.interest.live.lodgers };
      const why = `${run.plan.node} is changing its topology.`;
      this.#become(new HopmqError("UNREACHABLE", why));
      run.stop(why);
    });
  }

  /** Resolves once the store is closed. */
  stop(): Promise<void> {
    const why = `${this.#plan.node} is stopping.`;
    if (!this.#stopping && this.#current instanceof Run) this.#current.stop(why);
    this.#stopped.abort();
    this.#become(new HopmqError("UNREACHABLE", why));
    this.#stopWaiting?.();
    return this.#life;
  }

  get #stopping(): boolean {
    return this.#stopped.signal.aborted;
  }

  async #live(opened: OpenedStore | undefined): Promise<void> {
    const { clock, keeper } = this.#surroundings;
    let suspected: string[] = [];
    for (let failures = 0; opened || !this.#stopping;) {
      const startedAt = clock.now();
      try {
        if (!opened) {
          await this.#wait(failures++);
          if (this.#stopping) return;
          opened = await this.#openWhenVacant(suspected);
          suspected = [];
          if (opened && !this.#stopping) await keeper.prepare(opened.store);
        }
        if (opened) await this.#runOn(opened);
      } catch (thrown) {
        const error = toHopmqError(thrown);
        if (opened && error.code === "STORE_DAMAGED") suspected = [error.message];
        if (clock.now() - startedAt >= STEADY_MS) failures = 0;
        this.#report(error);
      }
      this.#endInterlude();
      await opened?.store.close().catch((error: unknown) => this.#report(toHopmqError(error)));
      opened = undefined;
    }
  }

  /** Stands by for as long as another process has the store. Gives nothing if the node is stopped meanwhile. */
  async #openWhenVacant(suspected: readonly string[]): Promise<OpenedStore | undefined> {
    const { disk, log, keeper } = this.#surroundings;
    const { node } = this.#plan;
    for (;;) {
      try {
        const opened = await openStore(this.#plan, this.#surroundings, suspected);
        if (this.#stoodBy) {
          await keeper.takeOver();
          log.info({ role: "active" }, `${node} has taken over, and is active.`);
        }
        this.#stoodBy = false;
        return opened;
      } catch (error) {
        if (!disk.vacated || toHopmqError(error).code !== "STORE_LOCKED") throw error;
      }
      if (this.#stopping) return undefined;
      this.#stoodBy = true;
      log.info({ role: "standby" }, `${node} is standing by: another process has its store.`);
      this.#become(new HopmqError("UNREACHABLE", `This is the standby of ${node}. Try its other address.`));
      await disk.vacated(this.#stopped.signal);
      if (this.#stopping) return undefined;
    }
  }

  /** One run for each topology. Rejects unless the node was stopped. */
  async #runOn(first: OpenedStore): Promise<void> {
    const { store } = first;
    for (let opened = first; !this.#stopping;) {
      await this.#runUntilEnded(opened);
      if (this.#stopping) return;
      await this.#surroundings.keeper.prepare(store);
      opened = {
        ...(await readStore(store, this.#surroundings)),
        inherited: this.#interlude?.inherited ?? [],
      };
    }
  }

  #endInterlude(): void {
    this.#interlude?.end();
    this.#interlude = this.#windingDown = undefined;
    this.#tellWatchers();
  }

  #become(current: Run | HopmqError): void {
    this.#current = current;
    this.#tellWatchers();
  }

  #tellWatchers(): void {
    for (const watcher of this.#watchers) watcher();
  }

  /** Rejects unless the run was stopped. */
  #runUntilEnded(opened: OpenedStore): Promise<void> {
    const { keeper } = this.#surroundings;
    // A plan follows the records of one run.
    const run = new Run(planOf(keeper.topology, this.#plan.node), this.#surroundings, opened);
    if (this.#current instanceof HopmqError && this.#current.code === "STORE_FAILED") {
      this.#quietLog.info({ run: run.id }, "The store is open again.");
    }
    this.#become(run);
    this.#endInterlude();
    keeper.attend(run);
    return new Promise((resolve, reject) => {
      run.scope.onEnd((reason) => {
        if ((this.#stopping || this.#interlude) && reason.code === "CLOSED") return resolve();
        this.#become(this.#unavailable(reason));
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
    this.#become(this.#unavailable(error));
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
