import { badArgument, checkOptions, checkText, isRecord } from "../client/arguments.js";
import type { Client, ConnectOptions } from "../client/client.js";
import { systemClock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { silentLog } from "../model/log.js";
import type { Log } from "../model/log.js";
import { parseName } from "../model/names.js";
import { systemRandom } from "../model/random.js";
import { loadCheckedTopology, parseCheckedTopology } from "../routing/check-topology.js";
import { unknownNode } from "../routing/routing-table.js";
import { neighboursOf } from "../topology/topology.js";
import type { Topology } from "../topology/topology.js";
import { readDrawing } from "./drawing.js";
import { MemoryNetwork } from "./memory-network.js";
import { Site } from "./site.js";

/** A drawing such as "s1 - r1 - hq, s2 - r1", or a topology's file or text. */
export type NetworkSource = string | { readonly file: string } | { readonly text: string };

export interface NetworkOptions {
  /** A pino logger, or anything with its four methods. Each line has the field `node`. Default: none. */
  readonly log?: Log;
}

/** Real nodes inside this process, with their disks and lines in memory. */
export interface TestNetwork {
  /** A client of that node, as `connect` gives. It outlasts a restart of the node. */
  connect(node: string, options?: ConnectOptions): Promise<Client>;
  /** Breaks the link between two neighbours. Messages wait at both ends. */
  cut(a: string, b: string): void;
  /** Mends that link. Its nodes find each other again by themselves. */
  heal(a: string, b: string): void;
  /** Stops a node. It keeps its messages. */
  stop(node: string): Promise<void>;
  /** Starts a node that was stopped. */
  start(node: string): Promise<void>;
  restart(node: string): Promise<void>;
  /** Closes every client and stops every node, leaving nothing that keeps the process alive. */
  close(): Promise<void>;
}

/** Starts every node of a network. It opens no port and writes no file. */
export async function startNetwork(
  source: NetworkSource,
  options: NetworkOptions = {},
): Promise<TestNetwork> {
  checkOptions(options, ["log"], "startNetwork");
  const { log = silentLog } = options;
  if (!LEVELS.every((level) => typeof log?.[level] === "function")) {
    throw badArgument(`log must have the methods ${LEVELS.join(", ")}, as a pino logger has.`);
  }
  const topology = await readSource(source);
  const network = new SiteNetwork(topology, log);
  await Promise.all(Array.from(topology.nodes.keys(), (node) => network.start(node)));
  return network;
}

const LEVELS = ["debug", "info", "warn", "error"] as const;

class SiteNetwork implements TestNetwork {
  readonly #topology: Topology;
  readonly #network = new MemoryNetwork(systemClock);
  readonly #sites = new Map<string, Site>();
  readonly #clients: Client[] = [];
  /** By site, the last step that was asked for. Each waits for the one before, awaited or not. */
  readonly #steps = new Map<Site, Promise<unknown>>();
  #closed: Promise<void> | undefined;

  constructor(topology: Topology, log: Log) {
    const setting = { network: this.#network, clock: systemClock, random: systemRandom };
    this.#topology = topology;
    for (const node of topology.nodes.keys()) {
      this.#sites.set(node, new Site(setting, topology, node, withNode(log, node)));
    }
  }

  async connect(node: string, options?: ConnectOptions): Promise<Client> {
    const site = this.#site(node);
    return this.#inTurn(site, async () => {
      const client = await site.connect(options);
      this.#clients.push(client);
      return client;
    });
  }

  cut(a: string, b: string): void {
    this.#network.cut(...this.#link(a, b));
  }

  heal(a: string, b: string): void {
    this.#network.heal(...this.#link(a, b));
  }

  async stop(node: string): Promise<void> {
    const site = this.#site(node);
    await this.#inTurn(site, () => site.stop());
  }

  async start(node: string): Promise<void> {
    const site = this.#site(node);
    await this.#inTurn(site, () => site.start());
  }

  async restart(node: string): Promise<void> {
    await Promise.all([this.stop(node), this.start(node)]);
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    const sites = [...this.#sites.values()];
    // A client waits for its sends, so each needs its node once more.
    await Promise.all(sites.map((site) => this.#inTurn(site, () => site.start())));
    const closing = this.#clients.map((client) => client.close());
    await Promise.allSettled(closing);
    await Promise.all(sites.map((site) => site.stop()));
    await Promise.all(closing);
  }

  #inTurn<Result>(site: Site, step: () => Promise<Result>): Promise<Result> {
    const done = (this.#steps.get(site) ?? Promise.resolve()).then(step, step);
    this.#steps.set(site, done);
    return done;
  }

  #site(node: string): Site {
    if (this.#closed) throw new HopmqError("CLOSED", "The network is closed. Start another.");
    const name = parseName(checkText(node, "A node's name"), "node");
    const site = this.#sites.get(name);
    if (!site) throw unknownNode(name, this.#sites.keys());
    return site;
  }

  /** To cut what is not a link would do nothing, and the test would pass without its outage. */
  #link(a: string, b: string): [string, string] {
    const [from, to] = [this.#site(a).host, this.#site(b).host];
    if (neighboursOf(this.#topology, from).has(to)) return [from, to];
    throw new HopmqError("NOT_FOUND", `There is no link between ${from} and ${to}. Name two neighbours.`);
  }
}

async function readSource(source: NetworkSource): Promise<Topology> {
  if (typeof source === "string") {
    return parseCheckedTopology(JSON.stringify(readDrawing(source)), "the drawing");
  }
  if (isRecord(source) && Object.keys(source).length === 1) {
    if ("file" in source) return loadCheckedTopology(checkText(source.file, "file"));
    if ("text" in source) return parseCheckedTopology(checkText(source.text, "text"), "the topology");
  }
  throw badArgument(
    'startNetwork needs a drawing such as "mq1 - mq2", or { file: PATH }, or { text: YAML }.',
  );
}

function withNode(log: Log, node: string): Log {
  const at = (level: keyof Log) => (fields: object, message: string) =>
    log[level]({ node, ...fields }, message);
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
