import type { DescMethod } from "@bufbuild/protobuf";
import { expect } from "vitest";
import type { Client } from "../../src/client/index.js";
import { readDelivery } from "../../src/client/read-delivery.js";
import { AdminService, QueueKind } from "../../src/gen/hopmq/v1/admin_pb.js";
import { MemorySites } from "../support/memory-sites.js";
import { numbered, sendAll, takeTexts } from "../support/messages.js";

const { getNode, getQueue, listDirectory, listQueues, peekQueue, purgeQueue, setLinkPaused } =
  AdminService.method;

/** Sends one call's frames to mq1, for as long as it listens. */
export async function feed(
  sites: MemorySites,
  method: DescMethod,
  frames: Iterable<Uint8Array>,
  pauseMs: () => number,
) {
  const { pipe, stream, closed } = sites.dial("mq1", method);
  for (const frame of frames) {
    if (!stream.open) break;
    pipe.write(frame);
    await sites.pass(pauseMs());
  }
  await sites.pass(1);
  stream.close();
  const { code, message } = await closed;
  expect(code, message).not.toBe("INTERNAL");
  return code;
}

/**
 * Lets `attack` loose on mq1 of the chain mq0 - mq1 - mq2, where it may pose as mq0 and use the queue "shared".
 * It must cost no node its run and no other client a message, and leave nothing that later traffic trips on.
 */
export async function withstand(attack: (sites: MemorySites) => Promise<unknown>) {
  const sites = new MemorySites({
    mq0: {},
    mq1: { queues: { shared: { order: "strict", gap_timeout: "200ms" } } },
    mq2: {},
  });
  const targets = ["mq1", "mq2"];
  const runs = () => Promise.all(targets.map(async (node) => (await sites.ask(node, getNode, {})).run));
  for (const node of targets) await sites.start(node);
  const mq = await sites.connect("mq1");
  await mq.subscriptions.add("shared", "a.*");
  await (await sites.connect("mq2")).subscriptions.add("shared", "**.b", { where: "body != 'b'" });

  // The second round meets what the first has left on disk.
  for (let round = 0; round < 2; round++) {
    const before = await runs();
    for (const node of ["mq0", ...targets]) await sendAll(mq, `shared@${node}`, numbered(20));
    const honest = async () => {
      for (const body of numbered(5)) {
        await Promise.all([sites.pass(10), ...targets.map((node) => mq.send(`honest@${node}`, body))]);
      }
    };
    await Promise.all([attack(sites), honest()]);
    expect(sites.logged.filter(({ message }) => message.startsWith("Nothing is taken"))).toEqual([]);
    expect(await runs()).toEqual(before);
    for (const node of targets) await sites.restart(node);
  }

  await sites.start("mq0");
  for (const peer of ["mq0", "mq2"]) await sites.ask("mq1", setLinkPaused, { peer, paused: false });
  await sendAll(await sites.connect("mq0"), "honest@mq2", ["from the real mq0"]);
  await expectDrained(sites, ["mq0", ...targets], async (node, receiver) => {
    if (node === "mq0") return;
    const bodies = [...numbered(5), ...numbered(5), ...(node === "mq2" ? ["from the real mq0"] : [])];
    expect((await takeTexts(receiver, "honest", bodies.length)).sort()).toEqual(bodies.sort());
  });
  expect(sites.logged.filter(({ code }) => code === "INTERNAL" || code === "STORE_DAMAGED")).toEqual([]);
}

/** The links must empty, every queue must be fit to peek at and to receive from, and then nothing is held. */
async function expectDrained(
  sites: MemorySites,
  nodes: string[],
  first: (node: string, receiver: Client) => Promise<void>,
) {
  const holding = async (node: string) =>
    (await sites.ask(node, listQueues, {})).queues.filter(({ depth }) => depth > 0);
  await sites.until(async () => {
    await sites.pass(100);
    const queues = (await Promise.all(nodes.map(holding))).flat();
    return queues.every(({ kind }) => kind === QueueKind.LOCAL);
  });
  for (const node of nodes) {
    const receiver = await sites.connect(node);
    await first(node, receiver);
    await Promise.all([sites.ask(node, listDirectory, {}), receiver.subscriptions.list()]);
    for (const { name } of await holding(node)) {
      const { deliveries } = await sites.ask(node, peekQueue, { queue: name, count: 3 });
      JSON.stringify(deliveries.map(readDelivery));
      // Some may expire or be superseded meanwhile, so the depth does not say how many will come.
      const emptied = new AbortController();
      const nothingIsDue = async () => {
        const { summary, notDue } = await sites.ask(node, getQueue, { queue: name });
        return summary!.depth === notDue;
      };
      await Promise.all([
        sites.until(nothingIsDue).finally(() => emptied.abort()),
        receiveUntil(receiver, name, emptied.signal),
      ]);
      // A stranger may delay its messages by years.
      await sites.ask(node, purgeQueue, { queue: name });
    }
    await sites.until(async () => (await sites.ask(node, getNode, {})).heldBytes === 0n);
  }
}

/** One at a time, a message is cut out of its bundle. The rest come whole. */
async function receiveUntil(receiver: Client, queue: string, signal: AbortSignal) {
  for (const options of [{ limit: 1 }, { prefetch: 1000 }]) {
    for await (const message of receiver.receive(queue, { ...options, signal })) {
      JSON.stringify(message);
      void message.ack();
    }
  }
}
