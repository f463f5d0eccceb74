import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "hopmq";
import { expect, onTestFinished } from "vitest";
import { TestAuthority } from "../support/certificates.js";
import { until } from "../support/processes.js";
import type { Run, RunOptions, Sites } from "../support/processes.js";

const BATCH = 200;
/** How far a sender may run ahead of what has arrived. It is more than a bridge's window. */
const LEAD = 3000;
const MAX_MESSAGES = 500_000;

/** Starts a bridge at mq1, and waits until each of its directions is connected. */
export async function startBridge(sites: Sites, args: string, options?: RunOptions) {
  const bridge = sites.begin(`-n mq1 bridge ${args}`, options);
  onTestFinished(() => bridge.signal("SIGKILL").then(() => {}));
  const directions = ["--in ", "--out "].filter((flag) => args.includes(flag)).length;
  await until(() => {
    if (bridge.status !== undefined) throw new Error(`The bridge ended: ${bridge.stderr}`);
    return bridge.log.filter(({ msg }) => msg.startsWith("Connected")).length >= directions;
  });
  return bridge;
}

/** Writes ca.crt, and the certificates and keys of `server` and `client`, to the sites' directory. */
export async function saveCertificates({ directory }: Sites, clientName = "client") {
  const authority = await TestAuthority.create();
  const save = (name: string, text: string) => writeFileSync(join(directory, name), text);
  save("ca.crt", authority.signer.certificate.toString());
  const pairs = {
    server: await authority.issue("node", "server"),
    client: await authority.issue("client", clientName),
  };
  for (const [name, { certificate, key }] of Object.entries(pairs)) {
    save(`${name}.crt`, certificate);
    save(`${name}.key`, key);
  }
  return pairs.server;
}

export async function connectTo(sites: Sites) {
  const mq = await connect(sites.address("mq1"));
  onTestFinished(() => mq.close());
  return mq;
}

export function logged(bridge: Run, text: string) {
  return until(() => bridge.stderr.includes(text));
}

/** Numbered messages in one direction, sent for as long as they keep arriving. */
export class Load {
  readonly arrived = new Set<number>();
  doubled = 0;
  readonly #confirmed: number[] = [];
  #sent = 0;
  #highest = 0;
  #sending: Promise<void> | undefined;
  #isOn = false;

  /** `send` resolves when its side has confirmed the message. One that fails may or may not arrive. */
  constructor(private readonly send: (body: string) => Promise<unknown>) {
    onTestFinished(() => void (this.#isOn = false));
  }

  readonly note = (body: Buffer) => {
    const number = Number(body.toString());
    if (this.arrived.has(number)) this.doubled++;
    this.arrived.add(number);
    this.#highest = Math.max(this.#highest, number);
  };

  start() {
    this.#isOn = true;
    this.#sending = (async () => {
      while (this.#isOn && this.#sent < MAX_MESSAGES) {
        const before = this.#confirmed.length;
        await this.burst(BATCH);
        // Only what is confirmed has to arrive, and a side that is away confirms nothing.
        if (this.#confirmed.length === before) await new Promise((resolve) => setTimeout(resolve, 50));
        await until(() => !this.#isOn || (this.#confirmed.at(-LEAD) ?? 0) <= this.#highest, 120_000);
      }
    })();
  }

  async burst(count: number) {
    const numbers = Array.from({ length: count }, () => ++this.#sent);
    await Promise.allSettled(numbers.map((n) => this.send(String(n)).then(() => this.#confirmed.push(n))));
  }

  /** Resolves when messages arrive that were sent after this call. */
  flowing() {
    const goal = this.#sent + BATCH;
    return until(() => this.#highest >= goal, 60_000);
  }

  async stop() {
    this.#isOn = false;
    await this.#sending;
  }

  async expectNoLoss() {
    await this.stop();
    const missing = () => this.#confirmed.filter((number) => !this.arrived.has(number));
    await until(() => missing().length === 0).catch(() => {});
    expect(this.#confirmed.length).toBeGreaterThan(0);
    expect(missing()).toEqual([]);
  }
}

export interface Ordeal {
  readonly sites: Sites;
  /** For a bridge that fills the queue `arrived` and empties `leaving`. */
  readonly args: string;
  readonly inward: Load;
  readonly outward: Load;
  readonly restartBroker: () => Promise<void>;
}

/** Takes away the node, the bridge and the broker in turn, under load in both directions. */
export async function survive({ sites, args, inward, outward, restartBroker }: Ordeal) {
  const loads = [inward, outward];
  const flowing = () => Promise.all(loads.map((load) => load.flowing()));
  const doubled = () => loads.map((load) => load.doubled);
  let bridge = await startBridge(sites, args);
  for (const load of loads) load.start();
  await flowing();

  await sites.kill("mq1");
  await sites.start("mq1");
  await flowing();
  expect(doubled(), "after a crash of the node").toEqual([0, 0]);

  expect((await bridge.signal("SIGTERM")).status).toBe(0);
  bridge = await startBridge(sites, args);
  await flowing();
  expect(doubled(), "after an orderly stop").toEqual([0, 0]);

  await bridge.signal("SIGKILL");
  bridge = await startBridge(sites, args);
  await flowing();

  // The bridge dies while it holds messages that the node has never seen.
  await sites.kill("mq1");
  await inward.burst(BATCH);
  await bridge.signal("SIGKILL");
  await sites.start("mq1");
  bridge = await startBridge(sites, args);
  await flowing();

  await restartBroker();
  await flowing();
  for (const load of loads) await load.expectNoLoss();
  expect(await sites.depth("dead-letters@mq1")).toBe(0);
  return bridge;
}

/** Gives `load` each message of a queue at mq1 once, however often the node delivers it. */
export async function drainInto(load: Load, sites: Sites, queue: string) {
  const ids = new Set<string>();
  const mq = await connectTo(sites);
  mq.consume(queue, ({ id, body }) => ids.size < ids.add(id).size && load.note(body), { prefetch: 1000 });
}
