import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "../../src/client/index.js";
import type { Client } from "../../src/client/index.js";
import { startNode } from "../../src/server/index.js";
import type { RunningNode } from "../../src/server/index.js";
import { freePorts, hopmq, tempDirectory } from "../support/processes.js";

/** Real nodes inside this process, and commands beside them, in a temporary directory. Samples are made and opened on one. */
export class Stage {
  readonly directory = tempDirectory();
  readonly logged: { level: string; node: string; code?: string; message: string }[] = [];
  readonly #nodes = new Map<string, RunningNode>();
  readonly #clients = new Map<string, Client>();

  path(...parts: string[]) {
    return join(this.directory, ...parts);
  }

  /** Takes this file for the topology, with a free port in the place of each 74NN. */
  async place(file: string) {
    const ports = await freePorts(4);
    const text = readFileSync(file, "utf8").replace(/:74\d\d\b/g, () => `:${ports.pop()}`);
    writeFileSync(this.path("hopmq.yaml"), text);
  }

  node(name: string) {
    return this.#nodes.get(name)!;
  }

  async start(node: string, data = `data/${node}`) {
    const at = (level: string) => (fields: object, message: string) =>
      void this.logged.push({ ...fields, level, node, message });
    const log = { debug() {}, info: at("info"), warn: at("warn"), error: at("error") };
    this.#nodes.set(
      node,
      await startNode({ topology: this.path("hopmq.yaml"), node, data: this.path(data), log }),
    );
  }

  async stop(node: string) {
    await this.#clients.get(node)?.close();
    this.#clients.delete(node);
    await this.node(node).stop();
  }

  async close() {
    for (const node of this.#nodes.keys()) await this.stop(node);
  }

  async client(node: string) {
    if (!this.#clients.has(node))
      this.#clients.set(node, await connect(this.node(node).address, { name: "till" }));
    return this.#clients.get(node)!;
  }

  /** Receives and acknowledges this many messages. */
  async take(node: string, queue: string, count = 1) {
    const taken = [];
    for await (const message of (await this.client(node)).receive(queue, {
      signal: AbortSignal.timeout(20_000),
    })) {
      await message.ack();
      if (taken.push(message) === count) return taken;
    }
    throw new Error(`${queue}@${node} gave ${taken.length} messages of ${count}.`);
  }

  /** Runs a command to its end, whatever its status. */
  run(args: string | string[]) {
    return hopmq(args, { cwd: this.directory });
  }

  /** Runs a command with --json and returns what it printed. Throws if it fails. */
  async json(args: string, ...more: string[]) {
    const { status, stdout, stderr } = await this.run([...args.split(" "), ...more, "--json"]);
    if (status !== 0) throw new Error(`hopmq ${args} ended with ${status}: ${stdout}${stderr}`);
    return JSON.parse(stdout);
  }

  /** By name, such as "to_shop@hq", how many messages each queue of a node holds, if any. */
  async depths(node: string) {
    const queues: { name: string; depth: number }[] = await this.json(`-n ${node} queue list`);
    return Object.fromEntries(
      queues.filter(({ depth }) => depth > 0).map(({ name, depth }) => [name, depth]),
    );
  }
}
