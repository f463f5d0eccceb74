import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { MAX_HOPS } from "../../src/model/limits.js";
import { numbered } from "../support/messages.js";
import { FAILOVER_MS, regions, untilFailedOver, wayNow } from "./backup-routes.js";
import { DAY, MINUTE, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const DIAMOND = regions(["s1"]);

/** Cuts a line until it has failed over, heals it, and returns how long it is then held down. */
async function holdDownAfterOutage(net: Story): Promise<number> {
  net.network.cut("s1", "r1");
  await untilFailedOver(net, "s1", "r1");
  net.network.heal("s1", "r1");
  await net.untilLink("s1", "r1", "UP");
  const upAt = net.clock.now();
  await untilFailedOver(net, "s1", "r1", false);
  return net.clock.now() - upAt;
}

story("messages in doubt on a black-holed primary arrive once, both ways", DIAMOND, async (net) => {
  const [sales, prices] = [await net.consume("sales@hq"), await net.consume("prices@s1")];
  const sending = [
    net.sendApart("s1", "sales@hq", numbered(600), 2, 100),
    net.sendApart("hq", "prices@s1", numbered(600), 2, 100),
  ];
  await net.until(() => sales.count >= 20);
  // Only the acknowledgements are lost, so r1 has much that s1 sends again by r2.
  net.network.blackhole("r1", "s1", { oneWay: true });
  await net.until(() => prices.messages.some(({ path }) => path.includes("r2")));
  await net.pass(5 * SECOND);
  net.network.heal("s1", "r1");
  await Promise.all(sending);
  await net.settle();
  for (const { texts } of [sales, prices]) expect(texts.toSorted()).toEqual(numbered(600).toSorted());
  expect(sales.messages.some(({ path }) => path.includes("r2"))).toBe(true);
  expect(sales.messages.at(-1)?.path).toEqual(["s1", "r1", "hq"]);
  expect(prices.messages.at(-1)?.path).toEqual(["hq", "r1", "s1"]);
});

story("what waits takes the backup once the link has been down for failover_after", DIAMOND, async (net) => {
  const [sales, prices] = [await net.consume("sales@hq"), await net.consume("prices@s1")];
  expect(await net.link("s1", "r2")).toMatchObject({ state: "UP", backup: true, failedOver: false });
  net.network.cut("s1", "r1");
  const downAt = net.clock.now();
  await net.send("s1", "sales@hq", ["up"]);
  await net.send("hq", "prices@s1", ["down"]);
  await net.until(() => sales.count + prices.count === 2);
  for (const { arrivalsMs } of [sales, prices]) {
    expect(arrivalsMs[0]).toBeGreaterThanOrEqual(downAt + FAILOVER_MS);
    expect(arrivalsMs[0]).toBeLessThan(downAt + FAILOVER_MS + SECOND);
  }
  expect(prices.messages[0]?.path).toEqual(["hq", "r1", "hq", "r2", "s1"]);
  expect((await net.link("r1", "s1")).reason).toMatch(/^Failed over\./);
  expect(net.logged(/Routes have changed/, "s1")).toEqual([
    expect.stringContaining("hq, r1 by way of r2; r2 directly."),
  ]);
  expect(await net.directory("hq")).toEqual([]);
});

story("short outages and a pause change no route", DIAMOND, async (net) => {
  for (let outage = 0; outage < 5; outage++) {
    net.network.cut("s1", "r1");
    await net.pass(FAILOVER_MS - 2 * SECOND);
    net.network.heal("s1", "r1");
    await net.pass(10 * SECOND);
  }
  await net.ask("s1", AdminService.method.setLinkPaused, { peer: "r1", paused: true });
  await net.pass(MINUTE);
  expect(net.logged(/failed over|Routes have changed/)).toEqual([]);
});

story("a link that no route could go round is never announced", "s1 - r1 - hq", async (net) => {
  net.network.cut("s1", "r1");
  await net.pass(5 * MINUTE);
  expect((await net.link("s1", "r1")).failedOver).toBe(false);
  expect(net.keys("hq", "d/")).toEqual([]);
});

story("the hold-down doubles with each relapse, and is forgotten in time", DIAMOND, async (net) => {
  for (const factor of [1, 2, 4, 8, 16, 16]) {
    const holdDownMs = await holdDownAfterOutage(net);
    expect(holdDownMs / (factor * FAILOVER_MS)).toBeGreaterThan(0.95);
    expect(holdDownMs / (factor * FAILOVER_MS)).toBeLessThan(1.1);
  }
  await net.pass(3 * MINUTE);
  expect(await holdDownAfterOutage(net)).toBeLessThan(1.1 * FAILOVER_MS);
});

story("a link that flaps while it is held down changes no route", DIAMOND, async (net) => {
  net.network.cut("s1", "r1");
  await untilFailedOver(net, "s1", "r1");
  for (let flap = 0; flap < 10; flap++) {
    net.network.heal("s1", "r1");
    await net.untilLink("s1", "r1", "UP");
    await net.pass(3 * SECOND);
    expect((await net.link("s1", "r1")).reason).toMatch(/^Held down for another/);
    expect(await wayNow(net, "hq", "s1")).toBe("hq r2 s1");
    net.network.cut("s1", "r1");
    await net.pass(flap * SECOND);
  }
  expect(net.logged(/Routes have changed/, "hq")).toHaveLength(1);
});

story("a link that is held down is used by those who have no other way", DIAMOND, async (net) => {
  await holdDownAfterOutage(net);
  await holdDownAfterOutage(net);
  for (const region of ["r1", "r2"]) net.network.cut("s1", region);
  for (const region of ["r1", "r2"]) await untilFailedOver(net, "s1", region);
  net.network.heal("s1", "r2");
  expect(await wayNow(net, "s1", "hq")).toBe("s1 r2 hq");
  expect(await wayNow(net, "r1", "s1")).toBe("r1 hq r2 s1");
  expect((await net.link("s1", "r2")).reason).toMatch(/^Held down/);
});

story("a link that is never down for long, and carries nothing, fails over", DIAMOND, async (net) => {
  const sales = await net.consume("sales@hq");
  // Each session is cut before a message of this size is across.
  net.network.shape("s1", "r1", { delayMs: 5, bytesPerSecond: 2000 });
  await net.send("s1", "sales@hq", ["x".repeat(100_000)]);
  const beganAt = net.clock.now();
  while (sales.count === 0 && net.clock.now() < beganAt + MINUTE) {
    net.network.cut("s1", "r1");
    net.network.heal("s1", "r1");
    await net.pass(1500);
  }
  expect(sales.messages[0]?.path).toEqual(["s1", "r2", "hq"]);
  expect(sales.arrivalsMs[0]).toBeLessThan(beganAt + 2 * FAILOVER_MS);
  expect(net.logged(/has flapped/, "s1")).toHaveLength(1);
});

story("a link that drops as often, but carries its messages, does not", DIAMOND, async (net) => {
  for (let drop = 0; drop < 20; drop++) {
    net.network.cut("s1", "r1");
    net.network.heal("s1", "r1");
    await net.send("s1", "sales@hq", ["sale"]);
    await net.pass(1500);
  }
  expect(net.logged(/failed over/)).toEqual([]);
});

story(
  "no restart causes a failover, even where the neighbour is slow to notice it",
  regions(["s1"], { links: { "s1 - r1": { heartbeat: "10s", failover_after: "2s" } } }),
  async (net) => {
    for (const host of ["s1", "r1", "r2", "hq"]) {
      await net.reboot(host);
      await net.pass(MINUTE);
      await net.restart(host);
      await net.pass(MINUTE);
    }
    expect(net.logged(/failed over/)).toEqual([]);
  },
);

story("no restart and no wipe forgets that a node has died", DIAMOND, async (net) => {
  await net.site("r1").stop();
  await untilFailedOver(net, "s1", "r1");
  await net.pass(SECOND);
  for (const host of ["s1", "r2", "hq"]) {
    for (const meanwhile of [() => {}, () => net.site(host).disk.wipe()]) {
      await net.restart(host, meanwhile);
      const startedAt = net.clock.now();
      expect([await wayNow(net, "s1", "hq"), await wayNow(net, "hq", "s1")]).toEqual([
        "s1 r2 hq",
        "hq r2 s1",
      ]);
      await net.pass(2 * SECOND);
      expect(await wayNow(net, "s1", "hq")).toBe("s1 r2 hq");
      for (const end of ["s1", "hq"]) expect((await net.link(end, "r1")).failedOver).toBe(true);
      expect(net.clock.now() - startedAt).toBeLessThan(FAILOVER_MS);
      await net.pass(10 * SECOND);
    }
  }
  await net.site("r1").start();
  await net.untilLink("s1", "r1", "UP");
  expect(await wayNow(net, "s1", "hq")).toBe("s1 r2 hq");
  await net.pass(FAILOVER_MS + 2 * SECOND);
  expect(await wayNow(net, "s1", "hq")).toBe("s1 r1 hq");
});

story("a subscription becomes known everywhere while its link has failed over", DIAMOND, async (net) => {
  net.network.cut("s1", "r1");
  await net.subscribe("prices@s1", "prices.*");
  await net.send("r1", "topic:prices.eu", ["1"]);
  expect((await net.drain("prices@s1")).messages[0]?.path).toEqual(["r1", "hq", "r2", "s1"]);
});

story(
  "a confirmation from before a failover does not vouch for a node that has changed branches",
  ["a - b - d, a - c - d", { links: { "b - d": { failover_after: "1500ms" }, "c - d": { backup: true } } }],
  async (net) => {
    net.network.shape("a", "c", { delayMs: SECOND });
    net.network.shape("c", "d", { delayMs: 4 * SECOND });
    net.network.cut("b", "d");
    await net.subscribe("prices@a", "prices.*");
    expect(await net.directory("d")).toEqual(["topic:prices.* a"]);
  },
);

story(
  "a watch lapses when its route moves to a link that has long been down",
  regions(["s1"], { links: { "s1 - r1": { failover_after: "1s" }, "s1 - r2": { failover_after: "1h" } } }),
  async (net) => {
    void (await net.client("s1")).watch("prices.*")[Symbol.asyncIterator]().next();
    await net.until(async () => (await net.directory("hq")).length === 1);
    net.network.cut("s1", "r2");
    await net.pass(10 * SECOND);
    net.network.cut("s1", "r1");
    await net.until(async () => (await net.directory("hq")).length === 0, 10 * SECOND);
  },
);

story("a message that is sent to and fro by many changes of route still arrives", DIAMOND, async (net) => {
  // The messages wait at whichever region the route leads through, and can leave by neither.
  for (const peer of ["r1", "r2"])
    await net.ask("s1", AdminService.method.setLinkPaused, { peer, paused: true });
  await net.send("hq", "prices@s1", ["alone"]);
  await net.send("hq", "prices@s1,prices@r2", ["shared"]);
  for (let round = 0; round < MAX_HOPS / 2; round++) {
    net.network.cut("s1", "r1");
    await net.until(async () => (await net.queue("to_s1@r2")).depth === 2);
    net.network.heal("s1", "r1");
    await net.until(async () => (await net.queue("to_s1@r1")).depth === 2);
  }
  await net.ask("s1", AdminService.method.setLinkPaused, { peer: "r1", paused: false });
  const { texts, messages } = await net.drain("prices@s1");
  expect(texts.toSorted()).toEqual(["alone", "shared"]);
  expect(messages[0]?.path.length).toBeLessThan(MAX_HOPS);
  expect(net.logged(/HOP_LIMIT/)).toEqual([]);
});

story("a clock that is far off is warned of once, however often the link drops", "s1 - hq", async (net) => {
  const reconnect = async () => {
    net.network.cut("s1", "hq");
    net.network.heal("s1", "hq");
    await net.pass(2 * MINUTE);
  };
  net.site("s1").skewMs = 30 * SECOND;
  await reconnect();
  expect(net.logged(/skew/)).toEqual([]);
  net.site("s1").skewMs = 19 * DAY;
  for (let drop = 0; drop < 5; drop++) await reconnect();
  expect(net.logged(/skew/, "hq")).toEqual([expect.stringContaining("s1 is about 19d ahead of hq")]);
  expect(net.logged(/skew/, "s1")).toEqual([expect.stringContaining("hq is about 19d behind s1")]);
});
