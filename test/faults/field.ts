import { mkdirSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import type { TestContext } from "vitest";
import { until } from "../support/processes.js";
import type { TopologyFile } from "../support/processes.js";
import { smallFileSystem } from "../support/small-file-system.js";
import { Traffic } from "./traffic.js";
import { wire, WiredSites } from "./wired-sites.js";
import type { Wiring } from "./wired-sites.js";

/** The sites of one test, and the traffic that must survive their faults. */
export class Field extends WiredSites {
  readonly #traffic: Traffic[] = [];

  /** `drawing` and `adjust` are as for `Sites`. No node is started, and all end with the test. */
  static async create(context: TestContext, drawing: string, adjust?: (topology: TopologyFile) => void) {
    const field = new Field(context, await wire(drawing, adjust));
    context.onTestFailed(() => field.printLogs());
    context.onTestFinished(() => field.close());
    return field;
  }

  private constructor(
    private readonly context: TestContext,
    wiring: Wiring,
  ) {
    super(wiring);
  }

  /** Gives a node that has not started yet a file system of its own. */
  mount(name: string, bytes: number) {
    const fileSystem = smallFileSystem(this.context, bytes);
    mkdirSync(`${fileSystem.path}/data`);
    mkdirSync(dirname(this.sites.data(name)), { recursive: true });
    symlinkSync(`${fileSystem.path}/data`, this.sites.data(name));
    return fileSystem;
  }

  /** Messages from a node, or from a HOST:PORT, to a queue of their own on another. */
  traffic(from: string, to: string, bodyBytes = 200) {
    const origin = from.includes(":") ? from : this.sites.address(from);
    const queue = `q${this.#traffic.length}@${to}`;
    const traffic = new Traffic(origin, this.sites.address(to), queue, bodyBytes);
    this.#traffic.push(traffic);
    return traffic;
  }

  /** Waits until no node holds a message. */
  async drained() {
    // A message that moves between two looks could be missed by both, so they go in either direction.
    for (const name of [...this.names, ...this.names.toReversed(), ...this.names])
      await until(async () => (await this.depth(name)) === 0);
  }

  /**
   * How every story ends: each accepted message arrived once, intact and in order, and no other did. A story
   * that damages a store says how many it `mayLose`. In any other, no node may claim to have found damage.
   */
  async audit({ mayLose = 0 } = {}) {
    const { expect } = this.context;
    for (const traffic of this.#traffic) await traffic.stopSending();
    for (const traffic of this.#traffic) await traffic.consume();
    await this.drained();
    let lost = 0;
    for (const traffic of this.#traffic) {
      expect(traffic.accepted.size).toBeGreaterThan(0);
      expect(traffic.violations.slice(0, 10)).toEqual([]);
      lost += traffic.missing.length;
    }
    expect(lost, "accepted messages that never arrived").toBeLessThanOrEqual(mayLose);
    for (const name of this.names) {
      expect(this.sites.node(name).log.filter(({ code }) => code === "INTERNAL")).toEqual([]);
      if (mayLose === 0) expect((await this.node(name)).damage).toEqual([]);
    }
  }

  override async close() {
    await Promise.all(this.#traffic.map((traffic) => traffic.close()));
    await super.close();
  }
}
