import { expect } from "vitest";
import { KiB } from "../../src/model/units.js";
import { bodyOf } from "../simulation/bodies.js";
import { MINUTE, padded, SECOND, story } from "./story.js";

const MEGABYTE = bodyOf(1, 1_000_000);

story("at 50 kbit/s and 600 ms, a megabyte moves steadily among small messages", "s1 - hq", async (net) => {
  net.network.shape("s1", "hq", { delayMs: 300, bytesPerSecond: 6250 });
  const sales = await net.consume("sales@hq");
  const small = padded(20, 200);
  const startMs = net.clock.now();
  await net.sendApart("s1", "sales@hq", [...small, MEGABYTE, ...small]);
  while (sales.count < 41) {
    const before = net.network.sentBytes("s1", "hq");
    await net.pass(5 * SECOND);
    if (sales.count < 41) expect(net.network.sentBytes("s1", "hq") - before).toBeGreaterThan(20_000);
  }
  const payloadBytes = MEGABYTE.length + 40 * 200;
  expect(sales.messages[20]?.body.equals(MEGABYTE)).toBe(true);
  expect(sales.texts.toSpliced(20, 1)).toEqual([...small, ...small]);
  expect(net.logged(/is (down|stalled)/)).toEqual([]);
  expect(net.network.sentBytes("s1", "hq") + net.network.sentBytes("hq", "s1")).toBeLessThan(
    1.2 * payloadBytes,
  );
  expect(net.clock.now() - startMs).toBeLessThan((1.2 * SECOND * payloadBytes) / 6250);
});

story("at 1 Mbit/s, an urgent message passes a bulk backlog within a second", "s1 - r1 - hq", async (net) => {
  net.network.shape("s1", "r1", { delayMs: 20, bytesPerSecond: 125_000 });
  net.network.shape("r1", "hq", { delayMs: 20, bytesPerSecond: 125_000 });
  const alarms = await net.consume("alarms@hq");
  await net.send("s1", "bulk@hq", Array(4).fill(MEGABYTE));
  for (let sent = 1; sent <= 10; sent++) {
    await net.pass(net.dice.between(500, 2500));
    const sentAtMs = net.clock.now();
    await net.send("s1", "alarms@hq", ["fire"], { priority: 9 });
    await net.until(() => alarms.count === sent);
    expect((alarms.arrivalsMs.at(-1) ?? Infinity) - sentAtMs).toBeLessThan(SECOND);
  }
  expect((await net.queue("to_r1@s1")).depth).toBeGreaterThan(0);
});

story(
  "a line that is cut every few seconds still carries a large message, resuming it",
  "s1 - hq",
  async (net) => {
    net.network.shape("s1", "hq", { delayMs: 20, bytesPerSecond: 50_000 });
    const files = await net.consume("files@hq");
    await net.send("s1", "files@hq", [MEGABYTE]);
    let cuts = 0;
    for (; files.count === 0 && cuts < 50; cuts++) {
      await net.pass(3 * SECOND);
      net.network.cut("s1", "hq");
      net.network.heal("s1", "hq");
    }
    expect(cuts).toBeGreaterThan(5);
    expect(files.messages.map(({ body }) => body.equals(MEGABYTE))).toEqual([true]);
    expect(net.network.sentBytes("s1", "hq")).toBeLessThan(1.1 * MEGABYTE.length);
  },
);

story("a line that suddenly slows to a crawl keeps its messages moving", "s1 - hq", async (net) => {
  const files = await net.consume("files@hq");
  await net.send("s1", "files@hq", Array(3).fill(MEGABYTE));
  await net.settle();
  net.network.shape("s1", "hq", { delayMs: 300, bytesPerSecond: 6250 });
  await net.send("s1", "files@hq", [MEGABYTE]);
  await net.until(() => files.count === 4, 5 * MINUTE);
  expect(files.messages[3]?.body.equals(MEGABYTE)).toBe(true);
});

story(
  "rate holds each direction to its limit",
  ["s1 - hq", { links: { "s1 - hq": { rate: "64KiB/s" } } }],
  async (net) => {
    await Promise.all([
      net.send("s1", "files@hq", [MEGABYTE]),
      net.send("hq", "files@s1", padded(1000, 1000)),
    ]);
    for (let window = 0; window < 3; window++) {
      const before = [net.network.sentBytes("s1", "hq"), net.network.sentBytes("hq", "s1")];
      await net.pass(4 * SECOND);
      for (const [index, bytes] of [
        net.network.sentBytes("s1", "hq"),
        net.network.sentBytes("hq", "s1"),
      ].entries()) {
        const share = (bytes - (before[index] ?? 0)) / (4 * 64 * KiB);
        expect(share).toBeGreaterThan(0.9);
        expect(share).toBeLessThan(1.1);
      }
    }
    expect((await net.drain("files@s1")).texts).toEqual(padded(1000, 1000));
  },
);

story(
  "compress shrinks text on its own link, and never swells noise",
  ["s1 - r1 - hq", { links: { "s1 - r1": { compress: true } } }],
  async (net) => {
    const text = padded(500, 1000);
    await net.send("s1", "sales@hq", text);
    expect((await net.drain("sales@hq")).texts).toEqual(text);
    expect(net.network.sentBytes("s1", "r1")).toBeLessThan(50_000);
    expect(net.network.sentBytes("r1", "hq")).toBeGreaterThan(500_000);

    const [noise, before] = [bodyOf(1, 60_000), net.network.sentBytes("s1", "r1")];
    await net.send("s1", "files@hq", [noise]);
    expect((await net.drain("files@hq")).messages[0]?.body.equals(noise)).toBe(true);
    expect(net.network.sentBytes("s1", "r1") - before).toBeLessThan(1.01 * noise.length);
  },
);

story(
  "a message crosses each link of its route once, and no other link",
  "s1 - r1 - hq, s2 - r1, s2 - hq",
  async (net) => {
    await net.send("s1", "files@hq", [MEGABYTE]);
    await net.settle();
    const megabytes = (from: string, to: string) =>
      Math.round(net.network.sentBytes(from, to) / 100_000) / 10;
    expect([
      megabytes("s1", "r1"),
      megabytes("r1", "hq"),
      megabytes("r1", "s2"),
      megabytes("s2", "hq"),
    ]).toEqual([1, 1, 0, 0]);
    expect(net.sites.map(({ host }) => net.keys(host, "b/").length)).toEqual([0, 0, 1, 0]);
  },
);
