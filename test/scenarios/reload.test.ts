import { expect } from "vitest";
import type { Message } from "../../src/client/index.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { WIND_DOWN_MS } from "../../src/node/changing/wind-down.js";
import { getTopology, reload, reloadWith, stateOf, untilRunning } from "./changing.js";
import { padded, SECOND, story, topologyFor } from "./story.js";

const CHAIN = "a - b - c";

/** Differs from the plain chain, and from every other edition, in nothing that matters. */
function edition(number: number, drawing = CHAIN) {
  return topologyFor(drawing, { nodes: { a: { queues: { [`spare${number}`]: {} } } } });
}

story("reloads under load lose nothing, repeat nothing and keep the order", CHAIN, async (net) => {
  const bodies = padded(600, 20);
  const handled: Message[] = [];
  (await net.client("c")).consume(
    "q",
    async (message) => {
      handled.push(message);
      await net.pass(15);
    },
    { prefetch: 200 },
  );
  const sending = net.sendApart("a", "q@c", bodies, 5, 20);
  for (const [index, host] of ["c", "a", "b", "c", "a", "c"].entries()) {
    await net.pass(170);
    await reloadWith(net, host, edition(index));
  }
  expect(handled.length).toBeLessThan(bodies.length);
  await sending;
  await net.settle();
  await net.until(async () => (await net.queue("q@c")).depth === 0);
  expect(handled.map((message) => message.text())).toEqual(bodies);
  expect(handled.filter(({ attempt, redelivered }) => attempt > 1 || redelivered)).toEqual([]);
});

story("a reload waits for a handler, and not for what was fetched ahead of it", "a - b", async (net) => {
  await net.send("a", "q", padded(50, 5));
  const messages = (await net.client("a")).receive("q");
  const { value: first } = await messages.next();
  const reloaded = reloadWith(net, "a", edition(1, "a - b"));
  await net.pass(5 * SECOND);
  expect(await stateOf(net, "a")).toMatchObject({ digest: net.topology.digest, unsettled: true });
  await first!.ack();
  const ackedAtMs = net.clock.now();
  await reloaded;
  expect(net.clock.now() - ackedAtMs).toBeLessThan(SECOND);
  expect((await messages.next()).value).toMatchObject({ attempt: 1, redelivered: false });
  expect((await net.queue("q@a")).depth).toBe(49);
});

story(
  "a consumer that never finishes holds a reload up for a limited time, and its message is marked",
  ["a - b", { nodes: { a: { queues: { q: { lease: "1h" } } } } }],
  async (net) => {
    await net.send("a", "q", ["slow"]);
    const messages = (await net.client("a")).receive("q");
    await messages.next();
    const startMs = net.clock.now();
    await reloadWith(net, "a", edition(1, "a - b"));
    expect((net.clock.now() - startMs) / WIND_DOWN_MS).toBeCloseTo(1, 0);
    expect((await messages.next()).value).toMatchObject({ attempt: 2, redelivered: true });
    expect(net.logged(/q@a still hold 1 message/)).toHaveLength(1);
  },
);

story("a watch misses nothing across a reload", "a - b", async (net) => {
  const seen: string[] = [];
  const watch = async () => {
    for await (const message of (await net.client("b")).watch("news")) seen.push(message.text());
  };
  void watch();
  await net.until(async () => (await net.directory("a")).length > 0);
  const bodies = padded(200, 5);
  const sending = net.sendApart("a", "topic:news", bodies, 1, 2);
  for (const number of [1, 2]) await reloadWith(net, "b", edition(number, "a - b"));
  await sending;
  await net.settle();
  await net.pass(20 * SECOND);
  expect(seen).toEqual(bodies);
  expect((await net.queueNames("b")).filter((name) => name.startsWith("tmp."))).toHaveLength(1);
});

story(
  "a handler can finish a request while its node winds down, and none is answered twice",
  "a - b",
  async (net) => {
    const client = await net.client("a");
    const [asked, answers]: [string[], string[]] = [[], []];
    await client.reply("service:echo", (message) => (asked.push(message.text()), message.text())).ready;
    client.consume("q", async (message) => {
      await net.pass(300);
      answers.push((await client.request("service:echo", message.text())).text());
    });
    await net.send("a", "q", ["one", "two", "three"]);
    await reloadWith(net, "a", edition(1, "a - b"));
    await net.until(() => answers.length === 3, 5 * SECOND);
    expect([asked, answers]).toEqual([0, 1].map(() => ["one", "two", "three"]));
  },
);

story("a caller is kept waiting between two runs, and not turned away", "a - b", async (net) => {
  net.site("a").disk.readLatencyMs = () => 10;
  net.site("a").topology = edition(1, "a - b");
  await net.ask("a", reload, {});
  const calls: Promise<unknown>[] = [];
  for (let step = 0; step < 50; step++) {
    calls.push(net.ask("a", getTopology, {}), net.site("a").connect());
    await net.pass(6);
  }
  await Promise.all(calls);
  await untilRunning(net, edition(1, "a - b"), "a");
});

story("new routes and limits take effect, and what waited follows them", CHAIN, async (net) => {
  await net.site("b").stop();
  await net.send("a", "q@c", ["one", "two"]);
  const next = topologyFor("a - b - c, a - c", { nodes: { c: { queues: { q: { max_depth: 2 } } } } });
  for (const host of ["a", "c"]) await reloadWith(net, host, next);
  await net.settle();
  expect(await net.waiting("q@c")).toEqual(["one", "two"]);
  await expect(net.send("c", "q", ["three"])).rejects.toMatchObject({ code: "QUEUE_FULL" });
});

story(
  "what is left for a removed node is counted first, and then becomes dead letters",
  CHAIN,
  async (net) => {
    await net.site("c").stop();
    await net.send("a", "q@c", ["one", "two"]);
    await net.send("a", "q@b,q@c", ["both"]);
    await net.until(async () => (await net.queue("to_c@b")).depth === 3);
    net.site("b").topology = topologyFor("a - b");
    const left = [{ destination: "c", messages: 3n, atLeast: false }];
    expect(await net.ask("b", reload, { dryRun: true })).toMatchObject({ changed: true, left });
    await net.pass(SECOND);
    expect((await stateOf(net, "b")).digest).toBe(net.topology.digest);
    expect(await reloadWith(net, "b", topologyFor("a - b"))).toMatchObject({ left });
    await net.until(async () => (await net.queue("dead-letters@b")).depth === 3);
  },
);

story("a file that is the same, or that needs a restart, changes nothing", CHAIN, async (net) => {
  const runOf = async () => (await net.ask("b", AdminService.method.getNode, {})).run;
  const [{ topology }, run] = [net, await runOf()];
  expect(await net.ask("b", reload, {})).toMatchObject({ changed: false });
  const stored = topologyFor(CHAIN, { nodes: { b: { store: "postgres://u@127.0.0.1/d" } } });
  for (const [file, complaint] of [
    [{ ...edition(1), network: "other" }, /for the network other/],
    [{ ...edition(1), tls: { dir: "certs" } }, /changes "tls"/],
    [stored, /changes the "store"/],
    [topologyFor("a - c"), /does not have b/],
  ] as const) {
    net.site("b").topology = file;
    await expect(net.ask("b", reload, {})).rejects.toThrow(complaint);
  }
  await net.pass(SECOND);
  expect(await stateOf(net, "b")).toMatchObject({ digest: topology.digest, unsettled: false });
  expect(await runOf()).toBe(run);
});
