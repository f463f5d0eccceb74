import { expect } from "vitest";
import type { Message } from "../../src/client/index.js";
import { numbered } from "../support/messages.js";
import { DAY, MINUTE, SECOND, story } from "./story.js";
import type { Settings, Story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

/** Answers with what it was asked, and returns the requests that it has run. */
async function echo(net: Story, host: string, address: string, options = {}): Promise<Message[]> {
  const ran: Message[] = [];
  const respond = (request: Message) => (ran.push(request), request.body);
  await (await net.client(host)).reply(address, respond, options).ready;
  return ran;
}

story("each of many requests gets its own reply, over two hops", CHAIN, async (net) => {
  await echo(net, "hq", "stock");
  const mq = await net.client("s1");
  const replies = await Promise.all(numbered(300).map((body) => mq.request("stock@hq", body)));
  expect(replies.map((reply) => reply.text())).toEqual(numbered(300));
  expect(replies[0]?.path).toEqual(["hq", "r1", "s1"]);
  expect((await net.queue("stock@hq")).depth).toBe(0);
});

story("a throw is an error reply, and is not tried again", CHAIN, async (net) => {
  let runs = 0;
  (await net.client("hq")).reply("stock", (request) => {
    runs++;
    if (request.text() === "map") return new Map();
    throw new Error("no such\u001b item");
  });
  const mq = await net.client("s1");
  await expect(mq.request("stock@hq", "tea")).rejects.toMatchObject({
    code: "REQUEST_FAILED",
    message: expect.stringMatching(/^The responder for stock@hq at hq failed: no such[ -~]+ item$/),
    cause: expect.objectContaining({ origin: "hq" }),
  });
  await expect(mq.request("stock@hq", "map")).rejects.toThrow("no JSON form");
  await net.pass(MINUTE);
  expect(runs).toBe(2);
});

story("whatever is thrown makes an error reply that says something", CHAIN, async (net) => {
  const thrown: unknown[] = [{ message: "sold out" }, { status: 404 }, Object.create(null), "plain"];
  (await net.client("hq")).reply("stock", (request) => {
    throw thrown[Number(request.text())];
  });
  const mq = await net.client("s1");
  for (const [index, words] of ["sold out", "{ status: 404 }", "{}", "plain"].entries()) {
    await expect(mq.request("stock@hq", String(index))).rejects.toMatchObject({
      code: "REQUEST_FAILED",
      message: expect.stringContaining(words),
    });
  }
});

story(
  "where nobody is known to answer, that is said at once",
  [CHAIN, { services: { idle: {} } }],
  async (net) => {
    const mq = await net.client("s1");
    const startMs = net.clock.now();
    for (const address of ["service:idle", "service:unheard", "user:nobody", "topic:silent"])
      await expect(mq.request(address, "?"), address).rejects.toMatchObject({ code: "NO_RESPONDER" });
    expect(net.clock.now() - startMs).toBeLessThan(SECOND);
    await expect(mq.request("unread@hq", "?", { timeout: "3s" })).rejects.toMatchObject({ code: "TIMEOUT" });
    await net.until(async () => (await net.queue("unread@hq")).removed.expired === 1n, 2 * SECOND);
  },
);

story(
  "a responder that is ready can be asked from anywhere, and one that has stopped cannot",
  CHAIN,
  async (net) => {
    const responder = (await net.client("hq")).reply("service:stock", () => "yes");
    const startMs = net.clock.now();
    await responder.ready;
    expect(net.clock.now() - startMs).toBeLessThan(SECOND / 2);
    const mq = await net.client("s1");
    expect((await mq.request("service:stock", "?")).text()).toBe("yes");
    await responder.stop();
    await net.untilKnown("s1", "service:stock");
    await expect(mq.request("service:stock", "?")).rejects.toMatchObject({ code: "NO_RESPONDER" });
    expect(await net.queueNames("hq")).not.toContain("service:stock@hq");

    mq.reply("service:own", () => "mine");
    expect((await mq.request("service:own", "?")).text()).toBe("mine");
  },
);

story("a request that waited past its deadline never runs, wherever it waited", CHAIN, async (net) => {
  const ran = await echo(net, "hq", "stock");
  const mq = await net.client("s1");
  for (const [from, to] of [
    ["s1", "r1"],
    ["r1", "hq"],
  ] as const) {
    net.network.cut(from, to);
    await expect(mq.request("stock@hq", "late", { timeout: "5s" })).rejects.toMatchObject({
      code: "TIMEOUT",
    });
    net.network.heal(from, to);
    await net.settle();
  }
  await net.restart("s1", async () => {
    await expect(mq.request("stock@hq", "late", { timeout: "5s" })).rejects.toMatchObject({
      code: "TIMEOUT",
    });
  });
  await mq.request("stock@hq", "in time");
  expect(ran.map((request) => request.text())).toEqual(["in time"]);
  expect((await net.queue("stock@hq")).voided).toEqual({ expired: 3n });
});

const ONE_ATTEMPT: [string, Settings] = [
  CHAIN,
  { nodes: { hq: { queues: { stock: { retry: { attempts: 1 } } } } } },
];

story(
  "a request that was fetched ahead expires unbegun, even at its last attempt",
  ONE_ATTEMPT,
  async (net) => {
    const ran: string[] = [];
    const slowly = (request: Message) => (ran.push(request.text()), net.pass(20 * SECOND));
    (await net.client("hq")).reply("stock", slowly, { concurrency: 1 });
    const mq = await net.client("s1");
    await Promise.allSettled(
      ["first", "second"].map((body) => mq.request("stock@hq", body, { timeout: "5s" })),
    );
    await net.until(async () => (await net.queue("stock@hq")).depth === 0);
    expect(ran).toEqual(["first"]);
    expect((await net.queue("dead-letters@hq")).depth).toBe(0);
    expect((await net.queue("stock@hq")).removed).toEqual({ expired: 1n });
  },
);

story("a site that is 19 days off asks, answers and keeps lifetimes, both ways", CHAIN, async (net) => {
  await net.restart("s1", () => (net.site("s1").skewMs = 19 * DAY));
  for (const [from, to] of [
    ["s1", "hq"],
    ["hq", "s1"],
  ] as const) {
    await echo(net, to, "ask");
    expect((await (await net.client(from)).request(`ask@${to}`, "?", { timeout: "5s" })).text()).toBe("?");
    await net.send(from, `kept@${to}`, ["an hour"], { ttl: "1h" });
  }
  await net.pass(59 * MINUTE);
  for (const node of ["s1", "hq"]) expect(await net.waiting(`kept@${node}`)).toEqual(["an hour"]);
  await net.pass(MINUTE + 2 * SECOND);
  for (const node of ["s1", "hq"]) expect((await net.queue(`kept@${node}`)).removed).toEqual({ expired: 1n });
});

story("the queue for replies goes with its client, and a late reply is only counted", CHAIN, async (net) => {
  (await net.client("hq")).reply("stock", () => net.pass(3 * SECOND));
  const { applications } = net.site("s1");
  const asking = (await net.client("s1")).request("stock@hq", "?", { timeout: "10s" }).catch(() => {});
  await net.until(async () => (await net.queueNames("s1")).some((name) => name.startsWith("tmp.")));
  await net.pass(SECOND);
  net.network.cut("s1", applications);
  await asking;
  expect((await net.queueNames("s1")).filter((name) => name.startsWith("tmp."))).toEqual([]);
  expect(await net.undelivered("s1")).toEqual({ unmatched: 1n });
  expect((await net.queue("dead-letters@s1")).depth).toBe(0);
});

story("a reply is heard although the requester's node has restarted meanwhile", CHAIN, async (net) => {
  (await net.client("hq")).reply("stock", () => net.pass(SECOND).then(() => "slow"));
  const reply = (await net.client("s1")).request("stock@hq", "?");
  await net.pass(SECOND / 2);
  await net.restart("s1", () => net.pass(5 * SECOND));
  expect((await reply).text()).toBe("slow");
});

story(
  "a reply can go to a durable queue, which is at the asker's node unless it says",
  CHAIN,
  async (net) => {
    await echo(net, "hq", "stock");
    const mq = await net.client("s1");
    await mq.send("stock@hq", "a", { replyTo: "answers", correlationId: "order 7", ttl: "5s" });
    const { id } = await mq.send("stock@hq", "b", { replyTo: "answers@s1" });
    await net.pass(MINUTE);
    const { messages } = await net.drain("answers@s1");
    expect(messages.map(({ correlationId }) => correlationId)).toEqual(["order 7", id]);
  },
);

const TILLS: [string, Settings] = [
  "s1 - r1 - hq, s2 - r1",
  {
    nodes: {
      s1: { queues: { a: { subscribe: "count" }, b: { subscribe: "count" } } },
      s2: { queues: { a: { subscribe: "count" } } },
    },
    lists: { tills: ["a@s*", "b@s1"] },
  },
];

story("gathering ends when every queue has answered, or else when time is up", TILLS, async (net) => {
  await echo(net, "s1", "a");
  await echo(net, "s2", "a");
  (await net.client("s1")).reply("b", () => net.pass(SECOND).then(() => Promise.reject(new Error("jammed"))));
  const mq = await net.client("hq");
  for (const [address, count] of [
    ["list:tills", 3],
    ["topic:count", 3],
    ["a@s*", 2],
  ] as const) {
    const startMs = net.clock.now();
    const { replies, complete } = await mq.requestAll(address, "?");
    expect([address, replies.length, complete]).toEqual([address, count, true]);
    expect(replies.flatMap(({ error }) => error ?? [])).toEqual(count === 3 ? ["jammed"] : []);
    expect(net.clock.now() - startMs).toBeLessThan(2 * SECOND);
  }
  net.network.cut("s2", "r1");
  const { replies, complete } = await mq.requestAll("list:tills", "?", { timeout: "3s" });
  expect([replies.map(({ origin }) => origin), complete]).toEqual([["s1", "s1"], false]);
});

story("a queue that answers twice does not stand in for one that has yet to", TILLS, async (net) => {
  // As when a responder's acknowledgement is lost after its reply was stored.
  const twice = async (request: Message) => (
    request.redelivered || (await request.retry({ delay: 0 })),
    "s1"
  );
  (await net.client("s1")).reply("a", twice);
  (await net.client("s2")).reply("a", () => net.pass(5 * SECOND).then(() => "s2"));
  const { replies, complete } = await (await net.client("hq")).requestAll("a@s*", "?");
  expect([replies.map((reply) => reply.text()), complete]).toEqual([["s1", "s2"], true]);
});

story(
  "replies do not wait behind a backlog of publications",
  [CHAIN, { links: { "s1 - r1": { rate: "64KiB/s" } } }],
  async (net) => {
    await echo(net, "hq", "stock");
    await net.sendApart("hq", "bulk@s1,bulk@r1", Array(100).fill("x".repeat(16_000)));
    await (await net.client("s1")).request("stock@hq", "?", { timeout: "2s" });
    expect((await net.queue("to_s1@r1")).depth).toBeGreaterThan(50);
  },
);

story("closing waits for the requests that are under way", CHAIN, async (net) => {
  (await net.client("hq")).reply("stock", () => net.pass(SECOND).then(() => "done"));
  const mq = await net.client("s1");
  const reply = mq.request("stock@hq", "?");
  await mq.close();
  expect((await reply).text()).toBe("done");
  await expect(mq.request("stock@hq", "?")).rejects.toMatchObject({ code: "CLOSED" });
});
