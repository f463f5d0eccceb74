import type {
  DescMessage,
  DescMethod,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { onTestFinished } from "vitest";
import { openClient } from "../../src/client/client.js";
import type { ConnectOptions } from "../../src/client/client.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import type { HopmqError } from "../../src/model/errors.js";
import type { Log } from "../../src/model/log.js";
import { parseCheckedTopology } from "../../src/routing/check-topology.js";
import { MemoryNetwork } from "../../src/testing/memory-network.js";
import { Site } from "../../src/testing/site.js";
import { Stream } from "../../src/transport/stream.js";
import { call } from "../../src/transport/unary.js";
import { Dice } from "../simulation/dice.js";
import { steppedClock } from "./stepped-clock.js";

/** Starts a chain of nodes, each with its settings and under any other keys of a topology, for the rest of the test. */
export async function startSites(nodes: Record<string, object> = { mq1: {} }, rest: object = {}) {
  const sites = new MemorySites(nodes, rest);
  for (const name in nodes) await sites.start(name);
  return sites;
}

/**
 * Real nodes and clients, with their disks and network in memory. Each node dials the next. Time passes
 * whenever there is nothing else to do, so a minute's timeout takes a moment.
 */
export class MemorySites {
  readonly clock = steppedClock();
  readonly network = new MemoryNetwork(this.clock);
  readonly logged: { node: string; code?: string; message: string }[] = [];
  readonly #random = new Dice(1).random;
  readonly #sites = new Map<string, Site>();
  #ticking = true;

  constructor(settings: Record<string, object>, rest: object = {}) {
    const names = Object.keys(settings);
    const nodes = Object.fromEntries(
      names.map((name) => [name, { address: `${name}:7400`, ...settings[name] }]),
    );
    const links = names.slice(1).map((to, index) => ({ from: names[index], to }));
    const file = JSON.stringify({ network: "test", insecure: true, nodes, links, ...rest });
    const topology = parseCheckedTopology(file, "hopmq.yaml");
    const setting = { network: this.network, clock: this.clock, random: this.#random };
    for (const node of names) {
      const note = (fields: object, message: string) => void this.logged.push({ node, ...fields, message });
      const log: Log = { debug() {}, info() {}, warn: note, error: note };
      this.#sites.set(node, new Site(setting, topology, node, log));
    }
    onTestFinished(() => void (this.#ticking = false));
    void this.#tick();
  }

  disk(node: string) {
    return this.#sites.get(node)!.disk;
  }

  start(node: string) {
    return this.#sites.get(node)!.start();
  }

  /** The write under way, if there is one, has `landed` or not. */
  crash(node: string, { landed = false } = {}) {
    this.#sites.get(node)!.crash({ silently: false, landed });
  }

  async restart(node: string) {
    this.crash(node);
    await this.start(node);
  }

  /** A client on the host "app". */
  connect(nodes: string | string[] = "mq1", options?: ConnectOptions) {
    const world = { network: this.network.host("app"), clock: this.clock, random: this.#random };
    return openClient(world, [nodes].flat().map(endpointOf), options);
  }

  ask<In extends DescMessage, Out extends DescMessage>(
    node: string,
    method: DescMethodUnary<In, Out>,
    request: MessageInitShape<In>,
  ) {
    const target = {
      network: this.network.host("operator", { machine: node }),
      clock: this.clock,
      timeoutMs: 10_000,
    };
    return call({ ...target, endpoint: endpointOf(node) }, method, request);
  }

  /** The figures of a queue such as "orders@mq1". */
  async queue(name: string) {
    const { summary, inFlight } = await this.ask(name.split("@")[1]!, AdminService.method.getQueue, {
      queue: name,
    });
    return { depth: Number(summary!.depth), inFlight: Number(inFlight), consumers: summary!.consumers };
  }

  /** A call with no library behind it, which sends whatever it is told to. */
  dial<Method extends DescMethod>(node: string, method: Method) {
    const pipe = this.network.host("stranger", { machine: node }).dial(endpointOf(node), method);
    const stream = new Stream<Method["output"], Method["input"]>(pipe, method.output, method.input);
    const heard: MessageShape<Method["output"]>[] = [];
    const closed = new Promise<HopmqError>((resolve) =>
      stream.listen({ message: (response) => void heard.push(response), closed: resolve }),
    );
    return { pipe, stream, heard, closed };
  }

  pass(ms: number) {
    return new Promise<void>((resolve) => this.clock.after(ms, resolve));
  }

  async until(condition: () => unknown) {
    const deadline = this.clock.now() + 60_000;
    while (!(await condition())) {
      if (this.clock.now() > deadline) throw new Error(`Gave up waiting for ${condition.toString()}`);
      await this.pass(5);
    }
  }

  async #tick() {
    while (this.#ticking) await this.clock.pass(50);
  }
}

function endpointOf(host: string) {
  return { host, port: 7400 };
}
