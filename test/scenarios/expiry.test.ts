import { expect } from "vitest";
import { PREFIX } from "../../src/store/keys.js";
import { numbered } from "../support/messages.js";
import { MINUTE, SECOND, story } from "./story.js";
import type { Settings, Story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

function withQueue(q: object, drawing = CHAIN): [string, Settings] {
  return [drawing, { nodes: { hq: { queues: { q } } } }];
}

/** Sends a bundle for each number, of which those that `isMortal` live for a minute. Returns the others. */
async function sendMixed(net: Story, address: string, count: number, isMortal: (index: number) => boolean) {
  const client = await net.client("s1");
  const bodies = numbered(count);
  // Lives that end this far apart do not share a bundle.
  await Promise.all(
    bodies.map((body, index) =>
      client.send(address, body, {
        ttl: isMortal(index) ? MINUTE + (index % 2) * 20 : 600 * MINUTE + (index % 2) * 20,
      }),
    ),
  );
  return bodies.filter((_, index) => !isMortal(index));
}

for (const [place, address, waitsIn] of [
  ["a local queue", "q@s1", "q@s1"],
  ["a transmit queue", "q@hq", "to_r1@s1"],
  ["a shared lane", "q@hq,other@hq", "to_r1@s1"],
] as const) {
  story(
    `what expires in the middle of ${place} leaves it on time, after a restart too`,
    CHAIN,
    async (net) => {
      net.network.cut("s1", "r1");
      const lasting = await sendMixed(net, address, 300, (index) => index % 3 === 1);
      await net.reboot("s1");
      await net.pass(55 * SECOND);
      expect((await net.queue(waitsIn)).depth).toBe(300);
      await net.pass(7 * SECOND);
      expect(await net.queue(waitsIn)).toMatchObject({ depth: 200, removed: { expired: 100n } });
      expect(net.keys("s1", PREFIX.block)).toHaveLength(200);
      await net.reboot("s1");
      net.network.heal("s1", "r1");
      expect((await net.drain(address.split(",")[0]!)).texts).toEqual(lasting);
    },
  );
}

story(
  "a backlog is not read while nothing in it is due to expire, and only in part when something is",
  CHAIN,
  async (net) => {
    await sendMixed(net, "q@s1", 1000, (index) => index === 900);
    let reads = 0;
    net.site("s1").disk.readLatencyMs = () => (reads++, 0);
    await net.pass(10 * MINUTE);
    expect(reads).toBeLessThan(3);
    expect((await net.queue("q@s1")).depth).toBe(999);
  },
);

story(
  "a transmit queue makes only so many gaps, and the rest expires in its turn",
  "s1 - hq",
  async (net) => {
    net.network.cut("s1", "hq");
    const lasting = await sendMixed(net, "q@hq", 2200, (index) => index % 2 === 1);
    await net.pass(2 * MINUTE);
    expect((await net.queue("to_hq@s1")).removed).toEqual({ expired: 1024n });
    net.network.heal("s1", "hq");
    expect((await net.drain("q@hq")).texts).toEqual(lasting);
    const { voided, removed } = await net.queue("q@hq");
    expect((voided.expired ?? 0n) + (removed.expired ?? 0n)).toBe(1100n);
  },
);

story(
  "what waits for a retry expires on time, with an order key or without",
  withQueue({ retry: { backoff: "1h" } }),
  async (net) => {
    await net.send("hq", "q", ["blocker"], { orderKey: "k" });
    await net.send("hq", "q", ["behind it"], { orderKey: "k", ttl: "1m" });
    await net.send("hq", "q", ["by itself"], { ttl: "1m" });
    (await net.client("hq")).consume("q", () => Promise.reject(new Error("no")), { onError() {} });
    await net.pass(MINUTE + 2 * SECOND);
    expect(await net.queue("q@hq")).toMatchObject({ depth: 1, removed: { expired: 2n } });
  },
);

story(
  "what strict order holds back expires there",
  withQueue({ order: "strict", gap_timeout: "1h" }),
  async (net) => {
    net.network.cut("r1", "hq");
    await net.send("s1", "q@hq", ["lost"]);
    await net.until(async () => (await net.queue("to_r1@s1")).depth === 0);
    await net.restart("r1", () => net.site("r1").disk.restore(new Map()));
    net.network.heal("r1", "hq");
    await net.send("s1", "q@hq", ["lasting"]);
    await net.send("s1", "q@hq", ["brief"], { ttl: "5m" });
    await net.pass(4 * MINUTE);
    expect(net.keys("hq", PREFIX.block)).toHaveLength(2);
    await net.pass(MINUTE + 2 * SECOND);
    expect(net.keys("hq", PREFIX.block)).toHaveLength(1);
    expect((await net.queue("q@hq")).removed).toEqual({ expired: 1n });
  },
);

story(
  "a message that a consumer holds is not taken back, and expires once it is let go",
  withQueue({ lease: "1h" }),
  async (net) => {
    await net.send("hq", "q", ["held"], { ttl: "5s" });
    const client = await net.site("hq").connect();
    await client.receive("q").next();
    await net.pass(MINUTE);
    expect((await net.queue("q@hq")).depth).toBe(1);
    await client.close();
    await net.pass(2 * SECOND);
    expect(await net.queue("q@hq")).toMatchObject({ depth: 0, removed: { expired: 1n } });
  },
);

story(
  "max_age counts from when a message could first be had, and never prolongs a life",
  withQueue({ max_age: "2m" }),
  async (net) => {
    await net.send("s1", "q@hq", ["plain"]);
    await net.send("s1", "q@hq", ["brief"], { ttl: "1m" });
    await net.send("s1", "q@hq", ["delayed"], { delay: "1m" });
    await net.pass(2 * SECOND);
    for (const left of [["plain", "delayed"], ["delayed"], []]) {
      await net.pass(MINUTE);
      expect(await net.waiting("q@hq")).toEqual(left);
    }
  },
);

story(
  "on_expiry: dead-letter keeps what expires, at the node where it does",
  withQueue({ on_expiry: "dead-letter", order: "strict" }),
  async (net) => {
    await net.send("s1", "q@hq", ["arrived"], { ttl: "1m" });
    await net.settle();
    net.network.cut("r1", "hq");
    await net.send("s1", "q@hq", ["lasting"]);
    await net.send("s1", "q@hq", ["on its way"], { ttl: "1m" });
    await net.send("s1", "q@hq", ["last"]);
    await net.pass(2 * MINUTE);
    net.network.heal("r1", "hq");
    expect((await net.drain("q@hq")).texts).toEqual(["lasting", "last"]);
    for (const [node, text] of Object.entries({ hq: "arrived", r1: "on its way" })) {
      const letters = await net.peek(`dead-letters@${node}`);
      expect(letters.map((letter) => [letter.text(), letter.reason, letter.address])).toEqual([
        [text, "EXPIRED", "q@hq"],
      ]);
      expect(Date.now() - letters[0].expiresAt).toBeGreaterThan(MINUTE / 2);
    }
  },
);
