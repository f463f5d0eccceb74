import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { formatDuration } from "../../src/model/units.js";
import { WiredSites } from "../../test/faults/wired-sites.js";
import type { Wiring } from "../../test/faults/wired-sites.js";
import type { Run } from "../../test/support/processes.js";

/** Longer than the five minutes that an origin may let pass between two statements. */
const PATIENCE_MS = 6 * 60_000;
const LOOK_AGAIN_MS = 200;

/** The running network, and what an operator can do to it. */
export class Estate extends WiredSites {
  /** Every process that each node has had, the latest last. */
  readonly runs = new Map<string, Run[]>(this.names.map((name) => [name, []]));
  readonly #killed = new Set<Run>();
  readonly #halt: AbortController;

  /** Once `halt` is aborted, no process is started and no wait goes on. */
  constructor(wiring: Wiring, halt: AbortController) {
    super(wiring);
    this.#halt = halt;
    this.sites.patienceMs = PATIENCE_MS;
  }

  async start(name: string): Promise<void> {
    this.#halt.signal.throwIfAborted();
    await this.sites.start(name);
    const run = this.sites.node(name);
    this.runs.get(name)?.push(run);
    void run.ended.then(({ status, stderr }) => {
      if (!this.#killed.has(run))
        this.#halt.abort(new Error(`${name} ended by itself, with ${status}:\n${stderr.slice(-2000)}`));
    });
  }

  async kill(name: string): Promise<void> {
    this.#killed.add(this.sites.node(name));
    await this.sites.kill(name);
  }

  /** Kills a node, and removes all that it has stored. */
  async destroy(name: string): Promise<void> {
    await this.kill(name);
    rmSync(this.sites.data(name), { recursive: true });
  }

  /** Runs a command, and returns what it printed as JSON. Throws unless it ends with one of `statuses`. */
  async hopmq<Printed>(words: string, statuses = [0]): Promise<Printed> {
    this.#halt.signal.throwIfAborted();
    const { status, stdout, stderr } = await this.sites.run(`${words} --json`);
    if (statuses.includes(Number(status)) && stdout) return JSON.parse(stdout) as Printed;
    throw new Error(`hopmq ${words} ended with ${status}: ${stderr}`);
  }

  /** `what` completes "Gave up waiting for". */
  async until(what: string | (() => string), condition: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS;
    while (!(await condition())) {
      if (performance.now() > deadline)
        throw new Error(
          `Gave up after ${formatDuration(PATIENCE_MS)} of waiting for ${typeof what === "string" ? what : what()}.`,
        );
      await sleep(LOOK_AGAIN_MS, undefined, { signal: this.#halt.signal });
    }
  }
}
