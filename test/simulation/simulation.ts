import { openClient } from "../../src/client/client.js";
import type { Client, ConnectOptions } from "../../src/client/client.js";
import { Deferred } from "../../src/client/deferred.js";
import type { Chunking } from "../../src/client/line.js";
import { AdminService, LinkState } from "../../src/gen/hopmq/v1/admin_pb.js";
import { HopmqError } from "../../src/model/errors.js";
import { TEMPORARY_PREFIX } from "../../src/model/names.js";
import { Scope } from "../../src/model/scope.js";
import type { Contents } from "../../src/store/memory-disk.js";
import type { Site } from "../../src/testing/site.js";
import type { Topology } from "../../src/topology/topology.js";
import type { Dice } from "./dice.js";
import { History } from "./history.js";
import { inventoryOf, isDrained } from "./inventory.js";
import type { Inventory } from "./inventory.js";
import type { Routing } from "./routing.js";
import { Wiretap } from "./wiretap.js";
import { World } from "./world.js";

/** Uses the network. Resolves once it has nothing more to put in; what takes things out goes on in `spawn`. */
export type Workload = (simulation: Simulation, dice: Dice) => Promise<void>;

/** Does harm once, at a moment of its choosing. Resolves when the harm is over. */
export type Fault = (simulation: Simulation, dice: Dice) => Promise<void>;

/** Judges a finished run, and reports what it finds with `violation`. */
export type Audit = (simulation: Simulation) => void | Promise<void>;

export interface Violation {
  /** One word, such as "lost" or "doubled". */
  readonly kind: string;
  readonly text: string;
}

/** A program that uses the library, on a host of its own. */
export interface Application {
  readonly host: string;
  readonly client: Client;
  /** Ends it as a crash does. Nothing that it waits for ever settles. */
  readonly kill: (silently: boolean) => void;
}

const RETRY_MS = 300;

/** The delay of a link, unless a fault slows it. */
export const LONGEST_LINE_MS = 80;

/** One seeded run: a world, and what its workloads, faults and audits share. */
export class Simulation extends World {
  readonly routing: Routing;
  readonly history = new History();
  readonly wiretap = new Wiretap(this);
  readonly violations: Violation[] = [];
  /** Resolves when the last fault is over. */
  readonly healed = new Deferred();
  /** The hosts of applications, and the node that each uses. */
  readonly applications: { readonly host: string; readonly node: string }[] = [];
  /** What each crash, stop or reload left on a disk, and each backup. */
  readonly remains: { readonly node: string; readonly contents: Contents }[] = [];
  /** Each is called once, as the next write of its site begins, with how long that will take. */
  readonly onNextWrite = new Map<Site, (syncMs: number) => void>();
  /** Sites that a fault has taken down, and that no other may take. */
  readonly down = new Set<Site>();
  /** Sends and faults begin within this time. */
  readonly stormMs: number;
  /** What `waitOut` is waiting for. */
  obstacle: string | undefined;
  readonly #rushes: number[];

  constructor(topology: Topology, routing: Routing, dice: Dice) {
    super(topology, dice.fork("nodes"));
    this.routing = routing;
    this.stormMs = dice.scale(1000, 20_000);
    this.#rushes = Array.from({ length: dice.between(1, 4) }, () => dice.between(100, this.stormMs));
    for (const site of this.sites) this.#buildDisk(site, dice.fork(site.host));
    for (const { from, to } of topology.links)
      this.network.shape(from, to, { delayMs: dice.scale(1, LONGEST_LINE_MS) });
  }

  /** Waits for some time in the storm. Most fall close together, so that faults meet messages on their way. */
  moment(dice: Dice): Promise<void> {
    const atMs = dice.chance(0.75)
      ? dice.pick(this.#rushes) + dice.scale(1, 600)
      : dice.between(0, this.stormMs);
    return this.clock.sleep(atMs + dice.random() - this.clock.now());
  }

  violation(kind: string, text: string): void {
    this.violations.push({ kind, text });
  }

  /** Lets `work` go on in the background. */
  spawn(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.threw(error));
  }

  threw(error: unknown): void {
    this.violation("threw", error instanceof Error ? (error.stack ?? error.message) : String(error));
  }

  /** Tries again for as long as a node is away or cannot write, as a person or a service manager would. */
  async insist<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (!isPassing(error)) throw error;
        await this.clock.sleep(RETRY_MS);
      }
    }
  }

  /** Waits until none of the checks, tried in order, names an obstacle. */
  async waitOut(...checks: (() => string | undefined | Promise<string | undefined>)[]): Promise<void> {
    for (let pauseMs = 50; ; pauseMs *= 1.3) {
      let obstacle: string | undefined;
      for (const check of checks) obstacle ??= await check();
      this.obstacle = obstacle;
      if (obstacle === undefined) return;
      await this.clock.sleep(pauseMs);
    }
  }

  readonly undrained = (): string | undefined => {
    const site = this.sites.find(({ disk }) => !isDrained(disk.contents));
    return site && `${site.host} still holds ${[...site.disk.contents.keys()].join(" ")}`;
  };

  readonly unlinked = async (): Promise<string | undefined> => {
    for (const { host } of this.sites) {
      const { links } = await this.insist(() => this.ask(host, AdminService.method.listLinks, {}));
      const link = links.find(({ state, reason }) => state !== LinkState.UP || reason !== "");
      if (link) return `The link from ${host} to ${link.peer} is ${LinkState[link.state]}. ${link.reason}`;
    }
    return undefined;
  };

  /** A temporary queue goes a commit or two after its client. */
  readonly unswept = async (): Promise<string | undefined> => {
    for (const { host } of this.sites) {
      const { queues } = await this.insist(() => this.ask(host, AdminService.method.listQueues, {}));
      const queue = queues.find(({ name }) => name.startsWith(TEMPORARY_PREFIX));
      if (queue) return `${queue.name} is still there.`;
    }
    return undefined;
  };

  /** What is on each disk now. */
  inventories(): Inventory[] {
    return this.sites.map(({ node, disk }) => inventoryOf(node, disk.contents));
  }

  async launch(
    node: string,
    dice: Dice,
    options?: ConnectOptions,
    chunking?: Chunking,
  ): Promise<Application> {
    const host = `app/${this.applications.length}`;
    const { network, random } = this;
    const scope = new Scope(this.clock);
    const forget = scope.onEnd((error) => this.threw(error.cause ?? error));
    this.applications.push({ host, node });
    network.shape(host, node, { delayMs: dice.pick([0, 0.2, 5]) });
    const world = { network: network.host(host), clock: scope.clock, random, chunking };
    const client = await this.insist(() => openClient(world, [this.site(node).endpoint], options));
    const kill = (silently: boolean): void => {
      forget();
      scope.end(new HopmqError("CLOSED", `${host} was killed.`));
      network.kill(host, { silently });
    };
    return { host, client, kill };
  }

  #buildDisk(site: Site, dice: Dice): void {
    const [slowestSyncMs, slowestReadMs] = [dice.pick([1, 10, 60]), dice.pick([0, 2, 30])];
    site.disk.readLatencyMs = () => dice.random() * slowestReadMs;
    site.disk.syncLatencyMs = () => {
      const syncMs = dice.random() * slowestSyncMs;
      this.onNextWrite.get(site)?.(syncMs);
      this.onNextWrite.delete(site);
      return syncMs;
    };
  }
}

/** Whether an error says only that a node is away, or on its way out. */
export function isPassing(error: unknown): boolean {
  return error instanceof HopmqError && (error.retryable || error.code === "CLOSED");
}
