import { expect } from "vitest";
import { numbered } from "../support/messages.js";
import { DAY, MINUTE, SECOND, story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

for (const wiped of ["s1", "r1", "hq"]) {
  story(`after ${wiped} is wiped, new messages arrive with nothing to reset`, CHAIN, async (net) => {
    const sales = await net.consume("sales@hq");
    const bodies = numbered(1010);
    await net.sendApart("s1", "sales@hq", bodies.slice(0, 1000), 100);
    await net.settle();
    await net.restart(wiped, () => net.site(wiped).disk.wipe());
    await net.sendApart("s1", "sales@hq", bodies.slice(1000));
    await net.until(() => sales.count >= 1010);
    expect(sales.texts).toEqual(bodies);
  });
}

for (const [restored, next] of [
  ["s1", "r1"],
  ["r1", "hq"],
] as const) {
  story(`after ${restored} is restored from a backup, nothing arrives twice`, CHAIN, async (net) => {
    const sales = await net.consume("sales@hq");
    const bodies = numbered(110);
    const { disk } = net.site(restored);
    net.network.cut(restored, next);
    await net.sendApart("s1", "sales@hq", bodies.slice(0, 100), 10);
    await net.pass(SECOND);
    const backup = disk.snapshot();
    net.network.heal(restored, next);
    await net.settle();

    await net.restart(restored, () => disk.restore(backup));
    expect((await net.queue(`to_${next}@${restored}`)).depth).toBe(100);
    await net.send("s1", "sales@hq", bodies.slice(100));
    await net.settle();
    expect(sales.texts).toEqual(bodies);
  });
}

story(
  "a copy of a running node is held off, keeps its data, and delivers once it is alone",
  CHAIN,
  async (net) => {
    const sales = await net.consume("sales@hq");
    net.network.cut("s1", "r1");
    await net.send("s1", "sales@hq", ["in both"]);
    const copy = net.addSite("copy");
    copy.node = "s1";
    copy.disk.restore(net.site("s1").disk.snapshot());
    net.network.heal("s1", "r1");
    await net.untilLink("r1", "s1", "UP");
    const ups = net.logged(/is up/).length;

    await copy.start();
    await net.send("copy", "sales@hq", ["from the copy"]);
    await net.sendApart("s1", "sales@hq", numbered(10), 1, MINUTE);
    expect(sales.texts).toEqual(["in both", ...numbered(10)]);
    expect(await net.link("copy", "r1")).toMatchObject({
      state: "DOWN",
      reason: expect.stringContaining("Two nodes call themselves s1"),
    });
    expect(net.logged(/is up/)).toHaveLength(ups);
    expect(net.logged(/Two nodes/, "r1").length).toBeLessThanOrEqual(11);

    await net.site("s1").stop();
    await net.settle();
    expect(sales.texts).toEqual(["in both", ...numbered(10), "from the copy"]);
  },
);

story(
  "a clock that steps a day ahead and a year back disturbs nothing",
  [CHAIN, { nodes: { s1: { queues: { jobs: { lease: "1h" } } } } }],
  async (net) => {
    const sales = await net.consume("sales@hq");
    await net.send("hq", "jobs@s1", ["held"]);
    await (await net.client("s1")).receive("jobs").next();
    const rival = await net.consume("jobs@s1");
    const sending = net.sendApart("s1", "sales@hq", numbered(180), 1, SECOND);
    for (const skewMs of [DAY, -365 * DAY]) {
      await net.pass(MINUTE);
      net.site("s1").skewMs = skewMs;
    }
    await sending;
    expect(sales.texts).toEqual(numbered(180));
    expect(net.logged(/is (down|stalled)/)).toEqual([]);
    expect(rival.count).toBe(0);

    net.network.cut("s1", "r1");
    await net.pass(10 * SECOND);
    net.site("s1").skewMs = -730 * DAY;
    net.network.heal("s1", "r1");
    await net.untilLink("s1", "r1", "UP", 2 * SECOND);
  },
);

story(
  "200 power cuts under load lose nothing that was accepted",
  [CHAIN, { links: { "s1 - r1": { heartbeat: "100ms" }, "r1 - hq": { heartbeat: "100ms" } } }],
  async (net) => {
    const client = await net.client("s1");
    const sends: Promise<unknown>[] = [];
    for (let cut = 0; cut < 200; cut++) {
      for (let tick = 0; tick < 3; tick++) {
        sends.push(client.send("sales@hq", String(sends.length)));
        await net.pass(8 * net.dice.random());
      }
      await net.reboot(net.dice.pick(["s1", "r1", "hq"]));
      await net.pass(net.dice.between(0, 800));
    }
    await Promise.all(sends);
    expect((await net.drain("sales@hq")).texts).toEqual(numbered(600));
  },
);
