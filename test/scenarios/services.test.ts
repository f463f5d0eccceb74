import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { numbered } from "../support/messages.js";
import { MINUTE, SECOND, story } from "./story.js";
import type { Settings, Story } from "./story.js";

const STAR = "a - hq, b - hq, c - hq";
const BILLING = "service:billing";

/** Each of these nodes provides the service from its queue `q`, on these terms. */
function providing(
  drawing: string,
  terms: Record<string, object>,
  billing = {},
  queue = {},
): [string, Settings] {
  const provider = (own: object) => ({
    queues: { q: { provide: { service: "billing", ...own }, ...queue } },
  });
  const nodes = Object.fromEntries(Object.entries(terms).map(([node, own]) => [node, provider(own)]));
  return [drawing, { nodes, services: { billing } }];
}

async function depths(net: Story, ...nodes: string[]): Promise<number[]> {
  await net.settle();
  return Promise.all(nodes.map(async (node) => (await net.queue(`q@${node}`)).depth));
}

function untilStates(net: Story, host: string, states: Record<string, string>): Promise<void> {
  return net.untilKnown(
    host,
    BILLING,
    ...Object.entries(states).map(([node, state]) => `q@${node} ${state}`),
  );
}

const DRAIN = { address: "drain:billing", queue: "" };
const UP = { a: "up", b: "up", c: "up" };

story(
  "weights hold for each message, in a burst and one by one",
  providing(STAR, { a: { weight: 3 }, b: { weight: 2 }, c: {} }),
  async (net) => {
    await untilStates(net, "hq", UP);
    await net.send("hq", BILLING, numbered(600));
    expect(await depths(net, "a", "b", "c")).toEqual([300, 200, 100]);
    await net.sendApart("hq", BILLING, numbered(6));
    expect(await depths(net, "a", "b", "c")).toEqual([303, 202, 101]);
    await net.send("hq", `${BILLING},audit@hq`, numbered(60));
    expect(await depths(net, "a", "b", "c")).toEqual([333, 222, 111]);
    expect(await net.waiting("audit@hq")).toEqual(numbered(60));
  },
);

story(
  "a lower priority stands in for one that is cut off, however far away that is",
  providing(STAR, { a: { priority: 5 }, b: {} }),
  async (net) => {
    await untilStates(net, "c", { a: "up", b: "up" });
    await net.send("c", BILLING, numbered(4));
    expect(await depths(net, "a", "b")).toEqual([4, 0]);
    net.network.cut("a", "hq");
    await untilStates(net, "c", { a: "unreachable", b: "up" });
    await net.send("c", BILLING, numbered(3));
    net.network.heal("a", "hq");
    await untilStates(net, "c", { a: "up", b: "up" });
    await net.send("c", BILLING, numbered(1));
    expect(await depths(net, "a", "b")).toEqual([5, 3]);
  },
);

for (const [prefer, fromHq, fromA] of [
  ["local", [2, 2, 2], [6, 0, 0]],
  ["nearest", [3, 3, 0], [6, 0, 0]],
  ["any", [2, 2, 2], [2, 2, 2]],
] as const) {
  story(
    `a service that prefers ${prefer} providers`,
    providing("a - hq - b - c", { a: {}, b: {}, c: {} }, { prefer }),
    async (net) => {
      for (const host of ["hq", "a"]) await untilStates(net, host, UP);
      await net.send("hq", BILLING, numbered(6));
      expect(await depths(net, "a", "b", "c")).toEqual(fromHq);
      await net.send("a", BILLING, numbered(6));
      expect(await depths(net, "a", "b", "c")).toEqual(fromHq.map((depth, index) => depth + fromA[index]!));
    },
  );
}

story(
  "a key keeps its provider, from any origin and while others come and go",
  providing(STAR, { a: {}, b: {}, c: {} }),
  async (net) => {
    const inboxes = await Promise.all(["a", "b", "c"].map((node) => net.consume(`q@${node}`)));
    const round = async (origin: string) => {
      const mq = await net.client(origin);
      await Promise.all(numbered(90).map((orderKey) => mq.send(BILLING, orderKey, { orderKey })));
      await net.until(() => inboxes.reduce((sum, { count }) => sum + count, 0) === 90);
      return inboxes.map(({ messages }) => messages.splice(0).map(({ orderKey }) => orderKey));
    };
    for (const host of ["hq", "a"]) await untilStates(net, host, UP);
    const before = await round("hq");
    expect(Math.min(...before.map(({ length }) => length))).toBeGreaterThan(15);
    expect(await round("a")).toEqual(before);
    net.network.cut("c", "hq");
    await untilStates(net, "hq", { ...UP, c: "unreachable" });
    expect(await round("hq")).toEqual([
      expect.arrayContaining(before[0]!),
      expect.arrayContaining(before[1]!),
      [],
    ]);
    net.network.heal("c", "hq");
    await untilStates(net, "hq", UP);
    expect(await round("hq")).toEqual(before);
  },
);

story(
  "with affinity by origin, all of a site's messages go to one provider",
  providing(STAR, { a: {}, b: {}, c: {} }, { affinity: "origin" }),
  async (net) => {
    await untilStates(net, "hq", UP);
    await net.sendApart("hq", BILLING, numbered(30), 5);
    expect((await depths(net, "a", "b", "c")).toSorted((x, y) => x - y)).toEqual([0, 0, 30]);
  },
);

story(
  "a drained provider keeps what it has and gets no more, through a restart",
  providing(STAR, { a: {}, b: {} }),
  async (net) => {
    await untilStates(net, "hq", { a: "up", b: "up" });
    await net.send("hq", BILLING, numbered(2));
    await net.ask("a", AdminService.method.bind, { binding: DRAIN });
    await net.reboot("a");
    await untilStates(net, "hq", { a: "drained", b: "up" });
    await net.send("hq", BILLING, numbered(4));
    await net.send("a", BILLING, numbered(4));
    expect(await depths(net, "a", "b")).toEqual([1, 9]);
    await net.ask("a", AdminService.method.unbind, DRAIN);
    await untilStates(net, "hq", { a: "up", b: "up" });
    await expect(net.ask("c", AdminService.method.bind, { binding: DRAIN })).rejects.toMatchObject({
      code: "NOT_FOUND",
    });
  },
);

story(
  "what was never sent to a provider that fell silent goes to another, in order, and what is in doubt does not",
  [
    "a - hq, b - hq",
    { ...providing("", { a: { priority: 5 }, b: {} })[1], links: { "a - hq": { rate: "20KiB/s" } } },
  ],
  async (net) => {
    const [a, b] = [await net.consume("q@a"), await net.consume("q@b")];
    await untilStates(net, "hq", { a: "up", b: "up" });
    await net.pass(SECOND);
    net.network.blackhole("a", "hq", { oneWay: true });
    const bodies = numbered(400).map((body) => body.padEnd(2000));
    await net.sendApart("hq", BILLING, bodies, 1, 100);
    await net.until(() => b.texts.at(-1) === bodies.at(-1));
    const inDoubt = bodies.length - b.count;
    expect(a.count).toBeGreaterThan(0);
    expect(inDoubt).toBeLessThan(100);
    expect(b.texts).toEqual(bodies.slice(inDoubt));

    net.network.heal("a", "hq");
    await net.settle();
    await net.pass(SECOND);
    expect(a.texts).toEqual(bodies.slice(0, inDoubt));
    expect(await net.undelivered("a")).toEqual({});
  },
);

story(
  "what an earlier run may have sent stays with its provider",
  providing(STAR, { a: { priority: 5 }, b: {} }),
  async (net) => {
    await untilStates(net, "hq", { a: "up", b: "up" });
    await net.pass(SECOND);
    net.network.blackhole("a", "hq", { oneWay: true });
    await net.send("hq", BILLING, ["in doubt"]);
    await net.until(async () => (await net.queue("q@a")).depth === 1);
    await net.reboot("hq");
    await net.send("hq", BILLING, ["new"]);
    await net.pass(MINUTE);
    net.network.heal("a", "hq");
    expect(await depths(net, "a", "b")).toEqual([1, 1]);
  },
);

story(
  "with every provider away, messages wait at their origin for the first to return",
  providing(STAR, { a: {}, b: {} }),
  async (net) => {
    await untilStates(net, "c", { a: "up", b: "up" });
    for (const node of ["a", "b"]) net.network.cut(node, "hq");
    await untilStates(net, "c", { a: "unreachable", b: "unreachable" });
    await net.sendApart("c", BILLING, numbered(50), 5);
    await net.reboot("c");
    net.network.heal("b", "hq");
    await net.until(async () => (await net.queue("q@b")).depth === 50);
    expect(await net.waiting("q@b")).toEqual(numbered(50));
  },
);

story(
  "where no way is ever up from end to end, messages set out in the end",
  providing(STAR, { a: {}, b: {} }),
  async (net) => {
    await untilStates(net, "c", { a: "up", b: "up" });
    for (const node of ["a", "b"]) net.network.cut(node, "hq");
    await untilStates(net, "c", { a: "unreachable", b: "unreachable" });
    await net.send("c", BILLING, numbered(2));
    await net.pass(61 * MINUTE);
    net.network.cut("c", "hq");
    for (const node of ["a", "b"]) net.network.heal(node, "hq");
    expect(await depths(net, "a", "b")).toEqual([1, 1]);
  },
);

story(
  "a live provider that goes passes on what it never saw, and no more",
  [STAR, { services: { billing: {} } }],
  async (net) => {
    const mq = await net.client("a");
    const first = mq.receive(BILLING, { prefetch: 1 }).next();
    await net.send("hq", BILLING, numbered(5));
    await first;
    await mq.close();
    const other = await net.consume(`${BILLING}@b`);
    await net.until(() => other.count === 4);
    await net.reboot("a");
    await net.pass(MINUTE);
    expect(other.texts).toEqual(numbered(5).slice(1));

    const { value } = await (await net.site("a").connect()).receive(BILLING).next();
    expect([value?.text(), value?.redelivered]).toEqual(["0", true]);
  },
);

story(
  "what a drained live client gave back is its own again when it is resumed",
  providing(STAR, { b: {} }),
  async (net) => {
    const messages = (await net.client("a")).receive(BILLING);
    const first = messages.next();
    await net.untilKnown("a", BILLING, `${BILLING}@a up`, "q@b up");
    await net.send("a", BILLING, ["invoice"]);
    const { value } = await first;
    await net.ask("a", AdminService.method.bind, { binding: DRAIN });
    await value?.retry({ delay: 0 });
    await net.pass(MINUTE);
    expect(await net.queue(`${BILLING}@a`)).toMatchObject({ depth: 1, inFlight: 0n });

    await net.ask("a", AdminService.method.unbind, DRAIN);
    let again: string | undefined;
    void messages.next().then((next) => (again = next.value?.text()));
    await net.until(() => again === "invoice", SECOND);
    expect(await net.waiting("q@b")).toEqual([]);
  },
);

story("a request is told that the only provider is drained", providing(STAR, { a: {} }), async (net) => {
  await net.ask("a", AdminService.method.bind, { binding: DRAIN });
  await untilStates(net, "hq", { a: "drained" });
  await expect((await net.client("hq")).request(BILLING, "?")).rejects.toMatchObject({
    code: "NO_RESPONDER",
    message: expect.stringContaining('drained. Run "hopmq service resume billing"'),
  });
});

story(
  "a full provider holds back its lane, and others get its share",
  providing(STAR, { a: {}, b: {} }, {}, { max_depth: 10 }),
  async (net) => {
    const b = await net.consume("q@b");
    await untilStates(net, "hq", { a: "up", b: "up" });
    await net.sendApart("hq", BILLING, numbered(100), 1, 50);
    await net.until(() => b.count >= 89);
    const a = await net.drain("q@a");
    expect(a.count + b.count).toBe(100);
    await net.until(async () => (await net.link("hq", "a")).reason === "");
  },
);

story(
  "a service that nobody declares or provides is refused, with a guess",
  providing(STAR, { a: {} }),
  async (net) => {
    await expect(net.send("hq", "service:biling", ["?"])).rejects.toMatchObject({
      code: "NO_RESPONDER",
      message: expect.stringContaining("Did you mean billing?"),
    });
  },
);

story("a loop's weight counts, though the loop before it still holds a message", "mq1", async (net) => {
  const client = await net.client("mq1");
  const untilWeight = (expected: number) =>
    net.until(async () => {
      const { entries } = await net.ask("mq1", AdminService.method.listDirectory, {});
      return entries.some(({ weight }) => weight === expected);
    });
  const first = client.receive(BILLING, { weight: 2, limit: 1 });
  const held = first.next();
  await untilWeight(2);
  await net.send("mq1", BILLING, ["held"]);
  expect((await held).value?.text()).toBe("held");
  await first.return();

  const next = client.receive(BILLING, { weight: 5 }).next();
  await untilWeight(5);
  await net.send("mq1", BILLING, ["next"]);
  expect((await next).value?.text()).toBe("next");
});
