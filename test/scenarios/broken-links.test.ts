import { fromBinary } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { FrameSchema, LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import { numbered } from "../support/messages.js";
import { DAY, MINUTE, padded, SECOND, story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

story("10,000 messages pass 20 black holes, each once and in order", CHAIN, async (net) => {
  const sales = await net.consume("sales@hq");
  const sending = net.sendApart("s1", "sales@hq", numbered(10_000), 25, SECOND);
  for (let hole = 0; hole < 20; hole++) {
    const end = net.dice.pick(["s1", "hq"]);
    await net.pass(net.dice.between(0, 20 * SECOND));
    net.network.blackhole(
      ...net.dice.pick<[string, string]>([
        [end, "r1"],
        ["r1", end],
      ]),
      { oneWay: hole % 2 === 0 },
    );
    await net.pass(net.dice.between(1, 15) * SECOND);
    net.network.heal(end, "r1");
  }
  await sending;
  await net.settle();
  expect(net.logged(/is down/).length).toBeGreaterThan(10);
  expect(sales.texts).toEqual(numbered(10_000));
});

story("a backlog survives a black hole and a power cut in the middle of draining", CHAIN, async (net) => {
  const sales = await net.consume("sales@hq");
  const bodies = padded(1000, 200);
  net.network.cut("s1", "r1");
  await net.sendApart("s1", "sales@hq", bodies, 10);
  net.network.shape("s1", "r1", { delayMs: 5, bytesPerSecond: 20_000 });
  net.network.heal("s1", "r1");
  await net.until(() => sales.count >= 100);
  net.network.blackhole("s1", "r1");
  await net.reboot("s1");
  expect((await net.queue("to_r1@s1")).depth).toBeGreaterThan(500);
  net.network.heal("s1", "r1");
  await net.settle();
  expect(sales.texts).toEqual(bodies);
});

story("acknowledgements that are lost for a day cause no second copy", CHAIN, async (net) => {
  const sales = await net.consume("sales@hq");
  await net.pass(SECOND);
  net.network.blackhole("hq", "r1", { oneWay: true });
  await net.send("s1", "sales@hq", numbered(100));
  await net.until(() => sales.count === 100);
  await net.pass(SECOND);
  expect((await net.queue("to_hq@r1")).depth).toBe(100);
  await net.restart("hq");
  await net.pass(10 * MINUTE);
  // Only hq has to live through the day, and it passes faster with nobody redialling.
  await (await net.client("s1")).close();
  await net.site("s1").stop();
  await net.restart("r1", () => net.pass(DAY));
  net.network.heal("hq", "r1");
  await net.settle();

  const before = net.network.sentBytes("r1", "hq");
  await net.pass(10 * MINUTE);
  expect(net.network.sentBytes("r1", "hq") - before).toBeLessThan(100);
  expect(sales.texts).toEqual(numbered(100));
});

for (const busy of [true, false]) {
  for (const [from, to, oneWay] of [
    ["s1", "hq", false],
    ["s1", "hq", true],
    ["hq", "s1", true],
  ] as const) {
    const hole = oneWay ? `from ${from} to ${to}` : "both ways";
    story(
      `a black hole ${hole} takes ${busy ? "a busy" : "an idle"} link down within three heartbeats`,
      "s1 - hq",
      async (net) => {
        const bodies = numbered(busy ? 60 : 0);
        const sending = net.sendApart("s1", "sales@hq", bodies, 1, SECOND);
        await net.pass(13 * SECOND);
        net.network.blackhole(from, to, { oneWay });
        // The line's own delay comes on top.
        await net.pass(30 * SECOND + 10);
        for (const link of [await net.link("s1", "hq"), await net.link("hq", "s1")]) {
          expect(link).toMatchObject({ state: "DOWN", reason: expect.stringContaining("silent") });
        }
        await net.pass(2 * MINUTE);
        expect(net.logged(/is up/)).toHaveLength(2);
        if (from === "hq") expect((await net.link("hq", "s1")).reason).toContain("cannot hear hq");
        net.network.heal(from, to);
        await net.untilLink("s1", "hq", "UP", 20 * SECOND);
        await sending;
        expect((await net.drain("sales@hq")).texts).toEqual(bodies);
      },
    );
  }
}

story(
  "a neighbour that answers heartbeats but acknowledges nothing is called stalled",
  "s1 - hq",
  async (net) => {
    net.site("hq").disk.syncLatencyMs = () => 5 * MINUTE;
    await net.send("s1", "sales@hq", ["one"]);
    await net.pass(31 * SECOND);
    expect(await net.link("s1", "hq")).toMatchObject({
      state: "STALLED",
      reason: expect.stringContaining("does not acknowledge"),
    });
    await net.settle();
    expect(await net.link("s1", "hq")).toMatchObject({ state: "UP", reason: "" });
    expect(net.logged(/is down/)).toEqual([]);
  },
);

story("traffic flows within 2 s of restarting a middle node that was killed", CHAIN, async (net) => {
  const sales = await net.consume("sales@hq");
  net.site("r1").crash({ silently: false, landed: false });
  await net.send("s1", "sales@hq", ["one"]);
  await net.pass(MINUTE);
  await net.site("r1").start();
  await net.until(() => sales.count === 1, 2 * SECOND);
  expect(sales.texts).toEqual(["one"]);
});

story("a link that is declared from both ends settles on one session", "a - b - a", async (net) => {
  for (let round = 0; round < 10; round++) {
    net.network.cut("a", "b");
    net.network.shape("a", "b", { delayMs: net.dice.scale(1, 800) });
    await net.pass(net.dice.between(0, 2000));
    net.network.inspect = () => undefined;
    net.network.heal("a", "b");
    await net.pass(10 * SECOND);

    const diallers = new Set<string>();
    let hellos = 0;
    net.network.inspect = ({ from, to, method, fromDialler, frame }) => {
      if (method !== LinkService.method.session) return undefined;
      diallers.add(fromDialler ? from : to);
      if (fromBinary(FrameSchema, frame).hello) hellos++;
      return undefined;
    };
    await Promise.all([net.send("a", "in@b", [String(round)]), net.send("b", "in@a", [String(round)])]);
    await net.pass(MINUTE);
    expect({ sessions: diallers.size, hellos }).toEqual({ sessions: 1, hellos: 0 });
  }
  expect((await net.drain("in@a")).texts).toEqual(numbered(10));
  expect((await net.drain("in@b")).texts).toEqual(numbered(10));
});

story(
  "a paused link holds both directions, through restarts, until it is resumed",
  "s1 - hq",
  async (net) => {
    const setPaused = (paused: boolean) =>
      net.ask("s1", AdminService.method.setLinkPaused, { peer: "hq", paused });
    await setPaused(true);
    await net.untilLink("hq", "s1", "PAUSED");
    await net.send("s1", "sales@hq", ["up"]);
    await net.send("hq", "prices@s1", ["down"]);
    await net.reboot("s1");
    await net.restart("hq");
    await net.pass(5 * MINUTE);
    expect(await net.link("s1", "hq")).toMatchObject({
      state: "PAUSED",
      reason: expect.stringContaining("link resume hq"),
    });
    expect(await net.link("hq", "s1")).toMatchObject({
      state: "PAUSED",
      reason: expect.stringContaining("at s1"),
    });
    expect([(await net.queue("to_hq@s1")).depth, (await net.queue("to_s1@hq")).depth]).toEqual([1, 1]);

    await setPaused(false);
    expect((await net.drain("sales@hq")).texts).toEqual(["up"]);
    expect((await net.drain("prices@s1")).texts).toEqual(["down"]);
    await net.restart("s1");
    await net.untilLink("s1", "hq", "UP", SECOND);
  },
);
