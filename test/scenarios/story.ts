import { expect, test } from "vitest";
import type { Client, Message, SendOptions, SubscriptionOptions } from "../../src/client/index.js";
import { readDelivery } from "../../src/client/read-delivery.js";
import { AdminService, LinkState } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { readDrawing } from "../../src/testing/drawing.js";
import { flawsOf } from "../simulation/audits/health.js";
import { Dice } from "../simulation/dice.js";
import { formatLine, topologyOf, World } from "../simulation/world.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const DAY = 24 * 60 * MINUTE;

/** What a drawing cannot say, as the topology file spells it. Links are named like "s1 - r1". */
export interface Settings {
  readonly nodes?: Record<string, object>;
  readonly links?: Record<string, object>;
  readonly lists?: object;
  readonly rules?: object;
  readonly services?: object;
  readonly topics?: object;
  readonly schedules?: object;
  readonly access?: object;
  readonly routing?: string;
  readonly insecure?: boolean;
}

export function topologyFor(drawing: string, { nodes = {}, links = {}, ...rest }: Settings = {}) {
  const file = readDrawing(drawing);
  return topologyOf({
    ...file,
    ...rest,
    nodes: Object.fromEntries(
      Object.entries(file.nodes).map(([name, node]) => [name, { ...node, ...nodes[name] }]),
    ),
    links: file.links.map((link) => ({ ...link, ...links[`${link.from} - ${link.to}`] })),
  });
}

/**
 * A test on the simulated clock, which begins with every link up. At its end no node may have logged a fault
 * of its own, and every store must be in order.
 */
export function story(
  title: string,
  network: string | [drawing: string, Settings],
  tell: (net: Story) => Promise<void>,
): void {
  test(title, async () => {
    const topology = typeof network === "string" ? topologyFor(network) : topologyFor(...network);
    const net = new Story(topology, new Dice(title));
    const play = async () => {
      for (const { from, to } of topology.links) net.network.shape(from, to, { delayMs: 5 });
      for (const { disk } of net.sites) disk.syncLatencyMs = () => 2;
      await Promise.all(net.sites.map((site) => site.start()));
      for (const { from, to } of topology.links) await net.untilLink(to, from, "UP");
      await tell(net);
      expect(net.logged(/INTERNAL|PROTOCOL_ERROR/)).toEqual([]);
      for (const { disk } of net.sites) expect(await flawsOf(net, disk.snapshot())).toEqual([]);
    };
    await net.clock.run(play(), 2 * DAY);
  });
}

/** What a consumer that acknowledges everything has had so far. */
export class Inbox {
  readonly messages: Message[] = [];
  readonly arrivalsMs: number[] = [];

  get texts(): string[] {
    return this.messages.map((message) => message.text());
  }

  get count(): number {
    return this.messages.length;
  }
}

export class Story extends World {
  readonly dice = new Dice("story");
  readonly #clients = new Map<string, Promise<Client>>();

  client(host: string): Promise<Client> {
    const client = this.#clients.get(host) ?? this.site(host).connect({ timeout: Infinity });
    this.#clients.set(host, client);
    return client;
  }

  /** Sends the bodies in one tick, so that they share a bundle. */
  async send(
    host: string,
    address: string,
    bodies: readonly unknown[],
    options?: SendOptions,
  ): Promise<void> {
    const client = await this.client(host);
    await Promise.all(bodies.map((body) => client.send(address, body, options)));
  }

  /** Sends them in bundles of `size`, one after the other. */
  async sendApart(
    host: string,
    address: string,
    bodies: readonly unknown[],
    size = 1,
    pauseMs = 0,
  ): Promise<void> {
    for (let start = 0; start < bodies.length; start += size) {
      await this.send(host, address, bodies.slice(start, start + size));
      await this.pass(pauseMs);
    }
  }

  /** Sends one after the other until one is refused. */
  async sendUntilRefused(host: string, address: string, bodies: readonly string[], pauseMs = 0) {
    for (const [index, body] of bodies.entries()) {
      const error = await this.sendApart(host, address, [body], 1, pauseMs).catch(
        (thrown: unknown) => thrown,
      );
      if (error) return { accepted: bodies.slice(0, index), error };
    }
    throw new Error(`Nothing for ${address} was refused.`);
  }

  async consume(address: string): Promise<Inbox> {
    const inbox = new Inbox();
    const client = await this.client(nodeOf(address));
    const drain = async () => {
      for await (const message of client.receive(address, { prefetch: 1000 })) {
        inbox.messages.push(message);
        inbox.arrivalsMs.push(this.clock.now());
        void message.ack();
      }
    };
    void drain();
    return inbox;
  }

  /** All that is in a queue, or comes to it before the network settles. */
  async drain(address: string): Promise<Inbox> {
    const inbox = await this.consume(address);
    await this.settle();
    await this.until(async () => (await this.queue(address)).depth === 0);
    return inbox;
  }

  async peek(address: string) {
    const page = await this.ask(nodeOf(address), AdminService.method.peekQueue, {
      queue: address,
      count: 10_000,
    });
    return page.deliveries.flatMap(readDelivery);
  }

  /** The bodies that wait in a queue. */
  async waiting(address: string): Promise<string[]> {
    return (await this.peek(address)).map((message) => message.text());
  }

  /** Adds a subscription, and waits until every node knows of it. */
  async subscribe(address: string, pattern: string, options?: SubscriptionOptions): Promise<void> {
    const { subscriptions } = await this.client(nodeOf(address));
    await subscriptions.add(address, pattern, options);
    await this.until(async () => (await subscriptions.list()).every(({ learned }) => learned));
  }

  /** What a node knows, as lines such as "topic:prices.* s1 s2". */
  async directory(host: string): Promise<string[]> {
    const { entries } = await this.ask(host, AdminService.method.listDirectory, {});
    return entries.map(({ address, members }) => [address, ...members].join(" "));
  }

  /** Waits until a node knows this of an address, as in "q@hq up" for a provider or "q@hq bound" for a name. */
  untilKnown(host: string, address: string, ...expected: string[]): Promise<void> {
    return this.until(async () => {
      const { entries } = await this.ask(host, AdminService.method.listDirectory, {});
      const known = entries
        .filter((entry) => entry.address === address)
        .flatMap(({ members, state }) => members.map((member) => `${member} ${state}`));
      return known.sort().join() === expected.sort().join();
    });
  }

  async queueNames(host: string): Promise<string[]> {
    return (await this.ask(host, AdminService.method.listQueues, {})).queues.map(({ name }) => name);
  }

  async undelivered(host: string) {
    return (await this.ask(host, AdminService.method.getNode, {})).undelivered;
  }

  async queue(address: string) {
    const answer = await this.ask(nodeOf(address), AdminService.method.getQueue, { queue: address });
    return { ...answer, depth: Number(answer.summary?.depth) };
  }

  async link(host: string, peer: string) {
    const { links } = await this.ask(host, AdminService.method.listLinks, {});
    const link = links.find((candidate) => candidate.peer === peer);
    return { ...link, state: LinkState[link?.state ?? 0] };
  }

  /** The keys on a disk that begin so. */
  keys(host: string, prefix: string): string[] {
    return [...this.site(host).disk.contents.keys()].filter((key) => key.startsWith(prefix)).sort();
  }

  /** The lines of the logs whose code or text matches. */
  logged(pattern: RegExp, host?: string): string[] {
    const lines = this.lines.filter((line) => line.host === (host ?? line.host));
    return lines.filter(({ code, text }) => pattern.test(`${code} ${text}`)).map(formatLine);
  }

  /** Cuts the power and starts the node again. Its own applications notice, and its neighbours are not told. */
  async reboot(host: string): Promise<void> {
    const site = this.site(host);
    site.crash({ silently: true, landed: this.dice.chance(0.5) });
    this.network.cut(host, site.applications);
    this.network.heal(host, site.applications);
    await site.start();
  }

  /** Stops the node cleanly, does `meanwhile` and starts it again. */
  async restart(host: string, meanwhile = (): unknown => undefined): Promise<void> {
    await this.site(host).stop();
    await meanwhile();
    await this.site(host).start();
  }

  pass(ms: number): Promise<void> {
    return this.clock.sleep(ms);
  }

  async until(condition: () => boolean | Promise<boolean>, limitMs = 30 * MINUTE): Promise<void> {
    if (await this.within(limitMs, condition)) return;
    const log = this.lines.slice(-20).map(formatLine).join("\n");
    throw new Error(`Waited ${limitMs} ms for ${condition.toString()}\n${log}`);
  }

  untilLink(host: string, peer: string, state: keyof typeof LinkState, limitMs?: number): Promise<void> {
    return this.until(async () => (await this.link(host, peer)).state === state, limitMs);
  }

  /** Waits until no disk holds anything for another node. */
  settle(): Promise<void> {
    return this.until(() =>
      this.sites.every(
        ({ host, node }) =>
          this.keys(host, PREFIX.void).length === 0 &&
          this.keys(host, PREFIX.lane).every((lane) => lane.includes(`@${node}/`) || lane.includes("kept:")),
      ),
    );
  }
}

/** Bodies of this many bytes that begin with their number. */
export function padded(count: number, bytes: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index).padEnd(bytes, "."));
}

function nodeOf(address: string): string {
  return address.slice(address.indexOf("@") + 1);
}
