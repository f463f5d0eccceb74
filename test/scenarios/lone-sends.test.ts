import { expect } from "vitest";
import type { Client, SendOptions } from "../../src/client/index.js";
import { MessagingService } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { client, connect, DENIED, dial } from "../access/callers.js";
import { blockOf } from "../server/raw-client.js";
import { padded, story } from "./story.js";
import type { Story } from "./story.js";

const SYNC_MS = 50;

function clientsAt(net: Story, host: string, names: readonly string[]): Promise<Client[]> {
  return Promise.all(names.map((name) => net.site(host).connect({ name, timeout: Infinity })));
}

/** Makes the calls one after the other, while the node is busy with a sync. */
async function duringSync<Result>(net: Story, host: string, calls: readonly (() => Promise<Result>)[]) {
  await net.client(host);
  net.site(host).disk.syncLatencyMs = () => SYNC_MS;
  const busy = net.send(host, "other", ["x"]);
  const results = [];
  for (const call of calls) {
    await net.pass(1);
    results.push(call().catch((error: unknown) => error));
  }
  await busy;
  return Promise.all(results);
}

async function sendEach(net: Story, address: string, sends: readonly [string, SendOptions?][]) {
  const clients = await clientsAt(net, "a", Array(sends.length).fill("till"));
  const calls = sends.map(
    ([body, options], index) =>
      () =>
        clients[index]!.send(address, body, options),
  );
  return duringSync(net, "a", calls);
}

const bundlesIn = (net: Story, queue: string) => net.keys("a", `${PREFIX.entry}${queue}`).length;

story(
  "lone messages of several clients share a bundle, and each keeps its id and fields",
  "a - b",
  async (net) => {
    net.network.cut("a", "b");
    const sent = await sendEach(net, "q@b", [
      ["one"],
      ["two", { headers: { till: "2" } }],
      ["3", { type: "t" }],
    ]);
    expect(bundlesIn(net, "q@b")).toBe(1);
    net.network.heal("a", "b");
    const { messages } = await net.drain("q@b");
    expect(messages.map((message) => message.toJSON())).toMatchObject([
      { id: sent[0].id, body: "one", headers: {} },
      { id: sent[1].id, body: "two", headers: { till: "2" } },
      { id: sent[2].id, body: "3", type: "t" },
    ]);
    expect(messages.map(({ type }) => type)).toEqual([undefined, undefined, "t"]);
  },
);

story("they share none if they differ in what its header says", "a", async (net) => {
  const [office, ...tills] = await clientsAt(net, "a", ["office", ...Array(5).fill("till")]);
  const options = [{}, { priority: 3 }, { ttl: "1h" }, { delay: "1ms" }];
  await duringSync(net, "a", [
    ...options.map((each, index) => () => tills[index]!.send("q", String(index), each)),
    () => tills[4]!.send("elsewhere", "4"),
    () => office!.send("q", "5"),
  ]);
  const byBody = (await net.peek("q@a")).toSorted((x, y) => x.text().localeCompare(y.text()));
  expect(byBody.map((m) => [m.text(), m.sender, m.priority, !!m.expiresAt])).toEqual([
    ["0", "till", 4, false],
    ["1", "till", 3, false],
    ["2", "till", 4, true],
    ["3", "till", 4, false],
    ["5", "office", 4, false],
  ]);
  expect(bundlesIn(net, "q@a")).toBe(5);
  expect(await net.waiting("elsewhere@a")).toEqual(["4"]);
});

story(
  "a queue that fills up takes the first of them, and refuses the rest",
  ["a", { nodes: { a: { queues: { q: { max_depth: 2 } } } } }],
  async (net) => {
    const sent = await sendEach(net, "q", [["1"], ["2"], ["3"]]);
    expect(sent.map(({ code }) => code)).toEqual([undefined, undefined, "QUEUE_FULL"]);
    expect(await net.waiting("q@a")).toEqual(["1", "2"]);
  },
);

story(
  "one that does not fit is refused alone",
  ["a", { nodes: { a: { queues: { q: { max_bytes: "10KiB" } } } } }],
  async (net) => {
    await net.send("a", "q", ["0"]);
    const sent = await sendEach(net, "q", [["x".repeat(12_000)], ["1"], ["2"]]);
    expect(sent.map(({ code }) => code)).toEqual(["QUEUE_FULL", undefined, undefined]);
    expect(await net.waiting("q@a")).toEqual(["0", "1", "2"]);
  },
);

story(
  "one that does not fit at its destination is dead-lettered alone",
  ["a - b", { nodes: { b: { queues: { q: { max_bytes: "10KiB", when_full: "dead-letter" } } } } }],
  async (net) => {
    const misfit = "x".repeat(12_000);
    await sendEach(net, "q@b", [["0"], [misfit], ["1"], ["2"]]);
    await net.settle();
    expect(await net.waiting("q@b")).toEqual(["0", "1", "2"]);
    expect(await net.waiting("dead-letters@b")).toEqual([misfit]);
  },
);

story(
  "a lane that drops its oldest drops no more for their sharing bundles",
  ["a - b", { links: { "a - b": { max_lane_bytes: "64KiB", when_full: "drop-oldest" } } }],
  async (net) => {
    net.network.cut("a", "b");
    await net.untilLink("a", "b", "DOWN");
    const bodies = padded(9, 8000);
    await sendEach(
      net,
      "q@b",
      bodies.map((body) => [body]),
    );
    net.network.heal("a", "b");
    expect((await net.drain("q@b")).texts).toEqual(bodies.slice(1));
  },
);

story("each repeat of an idempotency key is told of its own original", "a", async (net) => {
  const keyed = (keys: string) =>
    keys.split("").map((key): [string, SendOptions] => [key, { idempotencyKey: key }]);
  const [x, y] = await sendEach(net, "q", keyed("xy"));
  const again = await sendEach(net, "q", keyed("xyzz"));
  const z = again[2];
  expect(again.map(({ id, duplicate }) => [id, duplicate])).toEqual([
    [x.id, true],
    [y.id, true],
    [z.id, false],
    [z.id, true],
  ]);
  expect(await net.waiting("q@a")).toEqual(["x", "y", "z"]);
});

story("a client's lone message is not passed by what it sends next", "a", async (net) => {
  const [till] = await clientsAt(net, "a", ["till"]);
  const send =
    (...bodies: string[]) =>
    () =>
      Promise.all(bodies.map((body) => till!.send("q", body)));
  await duringSync(net, "a", [send("1"), send("2", "3"), send("4"), send("5")]);
  expect(await net.waiting("q@a")).toEqual(["1", "2", "3", "4", "5"]);
});

story("a malformed message is refused alone", "a", async (net) => {
  const [till] = await clientsAt(net, "a", ["till"]);
  const raw = dial(net, "a", {}, MessagingService.method.send);
  raw.stream.send({ open: { name: "till" } });
  await net.until(() => raw.heard.length > 0);
  const block = blockOf({ bodies: [Buffer.from("bad")], properties: [{ headers: [{ name: "" }] }] });
  await duringSync<unknown>(net, "a", [
    () => till!.send("q", "good"),
    async () => raw.stream.send({ submissions: [{ sequence: 1n, address: "q", ...block }] }),
  ]);
  expect(await net.waiting("q@a")).toEqual(["good"]);
  expect(raw.heard.at(-1)?.outcomes[0]?.verdicts[0]?.refusal?.code).toBe("BAD_ARGUMENT");
});

story(
  "nobody sends on the rights of another who goes by the same name",
  [
    "a",
    {
      access: {
        nodes: { a: { send: "**" } },
        clients: { printer: { receive: "jobs" }, till: { send: "q" } },
      },
    },
  ],
  async (net) => {
    const names = ["printer", "till"];
    const [asPrinter, asTill] = await Promise.all(names.map((name) => connect(net, "a", {}, name)));
    const [printer, till] = await Promise.all(names.map((name) => connect(net, "a", client(name))));
    const sent = await duringSync(net, "a", [
      () => asPrinter!.send("q", "1"),
      () => printer!.send("q", "no right to send"),
      () => asTill!.send("q", "2"),
      () => till!.send("q", "no right to the reply address", { replyTo: "payroll" }),
    ]);
    expect([sent[1], sent[3]]).toMatchObject([DENIED, DENIED]);
    expect(await net.waiting("q@a")).toEqual(["1", "2"]);
  },
);

story("after a crash, a retry that is pooled with a new message is not taken again", "a", async (net) => {
  const [first, second] = await clientsAt(net, "a", ["till", "till"]);
  const site = net.site("a");
  site.disk.syncLatencyMs = () => SYNC_MS;
  const inDoubt = first!.send("q", "1");
  await net.pass(SYNC_MS / 2);
  site.crash({ silently: false, landed: true });
  const fresh = second!.send("q", "2");
  site.disk.syncLatencyMs = () => 20 * SYNC_MS;
  await site.start();
  const ids = (await Promise.all([inDoubt, fresh])).map(({ id }) => id);
  expect((await net.peek("q@a")).map(({ id }) => id)).toEqual(ids);
});

story("a node that stops answers the lone messages that wait for their commit", "a", async (net) => {
  const till = await net.site("a").connect({ timeout: "1s" });
  const [sent] = await duringSync<unknown>(net, "a", [() => till.send("q", "1"), () => net.site("a").stop()]);
  expect(sent).toHaveProperty("id");
});
