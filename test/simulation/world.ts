import assert from "node:assert";
import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Log } from "../../src/model/log.js";
import type { Random } from "../../src/model/random.js";
import { parseCheckedTopology } from "../../src/routing/check-topology.js";
import { MemoryNetwork } from "../../src/testing/memory-network.js";
import { Site } from "../../src/testing/site.js";
import type { Topology } from "../../src/topology/topology.js";
import { call } from "../../src/transport/unary.js";
import { SimulatedClock } from "./clock.js";
import type { Dice } from "./dice.js";

/** A line of a node's log, or a note of what was done to the network. */
export interface Line {
  readonly atMs: number;
  readonly host: string;
  readonly level: keyof Log | "note";
  readonly text: string;
  readonly code?: string;
  readonly peer?: string;
  readonly state?: string;
  readonly stack?: string;
}

export function topologyOf(file: object): Topology {
  return parseCheckedTopology(JSON.stringify(file), "simulated.json");
}

/** Real nodes on a simulated clock, network and disks. Seeded runs and stories both take place in one. */
export class World {
  readonly clock = new SimulatedClock();
  readonly network = new MemoryNetwork(this.clock);
  readonly random: Random;
  readonly topology: Topology;
  readonly sites: Site[] = [];
  readonly lines: Line[] = [];
  /** Sees each line of a log as it is written. */
  onLine: ((line: Line) => void) | undefined;

  constructor(topology: Topology, dice: Dice) {
    this.topology = topology;
    this.random = dice.random;
    for (const name of topology.nodes.keys()) this.addSite(name);
  }

  addSite(host: string): Site {
    const at = (level: keyof Log) => (fields: object, text: string) => {
      const line = { ...fields, atMs: this.clock.now(), host, level, text };
      this.lines.push(line);
      this.onLine?.(line);
    };
    const log = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
    const site = new Site(this, this.topology, host, log);
    this.sites.push(site);
    return site;
  }

  site(host: string): Site {
    const site = this.sites.find((candidate) => candidate.host === host);
    assert(site, `there is no site ${host}`);
    return site;
  }

  note(host: string, text: string): void {
    this.lines.push({ atMs: this.clock.now(), host, level: "note", text });
  }

  /** One administrative call, as the command line makes it. */
  ask<In extends DescMessage, Out extends DescMessage>(
    host: string,
    method: DescMethodUnary<In, Out>,
    request: MessageInitShape<In>,
  ): Promise<MessageShape<Out>> {
    const { endpoint } = this.site(host);
    const network = this.network.host("operator/", { machine: host });
    return call({ network, clock: this.clock, endpoint, timeoutMs: 10_000 }, method, request);
  }

  /** Whether `condition` came true within `limitMs`. It is looked at less often as time goes on. */
  async within(limitMs: number, condition: () => boolean | Promise<boolean>): Promise<boolean> {
    const startMs = this.clock.now();
    while (!(await condition())) {
      const waitedMs = this.clock.now() - startMs;
      if (waitedMs >= limitMs) return false;
      await this.clock.sleep(Math.min(Math.max(5, waitedMs / 20), limitMs - waitedMs + 0.001));
    }
    return true;
  }
}

export function formatLine({ atMs, host, level, text, stack }: Line): string {
  return `${(atMs / 1000).toFixed(4).padStart(9)} ${host.padEnd(4)} ${level.padEnd(5)} ${stack ?? text}`;
}
