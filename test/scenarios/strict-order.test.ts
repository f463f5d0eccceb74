import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { numbered } from "../support/messages.js";
import { regions, untilFailedOver } from "./backup-routes.js";
import { carry, detour, redeclare, strand, STRICT, turn, untilPassedOn } from "./detour.js";
import { MINUTE, padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const SALES = "sales@hq";
const NETWORK = detour({ sales: STRICT });

/** Message 0 waits at b, which is stopped, and hq holds back 1 and 2. */
async function overtake(net: Story, address = SALES): Promise<void> {
  await strand(net, () => net.send("s", address, ["0"]));
  await carry(net, address, ["1", "2"]);
}

/** Starts b, and expects the queue to give these without any gap timing out. */
async function expectInOrder(net: Story, texts: string[], address = SALES): Promise<void> {
  await net.site("b").start();
  expect((await net.drain(address)).texts).toEqual(texts);
  expect(await net.queue(address)).toMatchObject({ gapsTimedOut: 0n, holds: [] });
  await net.pass(SECOND);
  expect(net.keys("hq", PREFIX.hold)).toEqual([]);
}

story("a queue that is not strict lets later messages overtake", detour({}), async (net) => {
  await overtake(net);
  await expectInOrder(net, ["1", "2", "0"]);
});

story("a strict queue holds them back, on disk and in plain sight", NETWORK, async (net) => {
  await overtake(net);
  await net.reboot("hq");
  await net.pass(MINUTE);
  const { depth, holds, gapTimeoutMs } = await net.queue(SALES);
  expect([depth, gapTimeoutMs]).toEqual([2, 300_000n]);
  expect(holds).toMatchObject([{ origin: "s", priority: 4, depth: 2n, missing: { start: 1n, end: 2n } }]);
  expect(holds[0]?.waitedMs).toBeGreaterThanOrEqual(MINUTE);
  expect(await net.waiting(SALES)).toEqual(["1", "2"]);
  await expectInOrder(net, numbered(3));
});

story("other origins and priorities pass a gap", NETWORK, async (net) => {
  await overtake(net);
  await net.send("s", SALES, ["urgent"], { priority: 9 });
  await net.send("a", SALES, ["from a"]);
  await net.send("hq", SALES, ["from hq"]);
  const sales = await net.consume(SALES);
  await net.pass(MINUTE);
  expect(sales.texts.toSorted()).toEqual(["from a", "from hq", "urgent"]);
});

story("what comes by two routes in turn is merged", NETWORK, async (net) => {
  const bodies = numbered(40);
  await strand(net, () => net.sendApart("s", SALES, bodies.slice(0, 10), 3));
  await carry(net, SALES, bodies.slice(10, 20), 3);
  await turn(net, "b");
  await net.site("b").start();
  await net.ask("b", AdminService.method.setLinkPaused, { peer: "hq", paused: true });
  await carry(net, SALES, bodies.slice(20, 30), 3);
  await net.site("b").stop();
  await turn(net, "hq");
  await carry(net, SALES, bodies.slice(30), 3);
  await net.site("b").start();
  await net.ask("b", AdminService.method.setLinkPaused, { peer: "hq", paused: false });
  expect((await net.drain(SALES)).texts).toEqual(bodies);
});

for (const address of [SALES, "topic:sales", "service:sales"]) {
  const network = detour({ sales: { ...STRICT, subscribe: "sales", provide: { service: "sales" } } });

  story(`order to ${address} holds across restarts of the origin, and idle runs`, network, async (net) => {
    await carry(net, address, ["0"]);
    await strand(net, () => net.send("s", address, ["1"]));
    for (const bodies of [["2", "3"], [], ["4"], ["5"]]) {
      await net.reboot("s");
      await carry(net, address, bodies);
    }
    const { holds } = await net.queue(SALES);
    expect(holds.map(({ missing }) => missing?.start)).toEqual([2n, 2n, 2n]);
    await net.reboot("hq");
    await expectInOrder(net, numbered(6));
  });

  // While its link is down, a message for a service has no number yet.
  if (address.startsWith("service:")) continue;

  story(`a void for the first of a run to ${address} still names the run before`, network, async (net) => {
    await strand(net, () => net.send("s", address, ["0"]));
    await net.restart("s", () => net.network.cut("s", "a"));
    await net.send("s", address, ["purged"]);
    await net.ask("s", AdminService.method.purgeQueue, { queue: "to_a" });
    await net.send("s", address, ["purged too"]);
    await net.ask("s", AdminService.method.purgeQueue, { queue: "to_a" });
    await net.restart("s", () => net.network.heal("s", "a"));
    await carry(net, address, ["1"]);
    await expectInOrder(net, numbered(2));
  });
}

story(
  "on the shared flow, only the strict queues wait, each for as long as it says",
  detour(
    {
      sales: { ...STRICT, subscribe: "sales" },
      hasty: { order: "strict", gap_timeout: "10s", subscribe: "sales" },
      loose: { subscribe: "sales" },
    },
    { lists: { all: ["sales@hq", "hasty@hq", "loose@hq"] } },
  ),
  async (net) => {
    const [hasty, loose] = [await net.consume("hasty@hq"), await net.consume("loose@hq")];
    await overtake(net, "topic:sales");
    await carry(net, "list:all", ["3"]);
    expect([hasty.texts, loose.texts]).toEqual([[], ["1", "2", "3"]]);
    await net.until(() => hasty.count === 3, 11 * SECOND);
    await expectInOrder(net, numbered(4));
    expect(hasty.texts).toEqual(["1", "2", "3", "0"]);
  },
);

story("a void closes a gap", NETWORK, async (net) => {
  await overtake(net);
  net.network.cut("b", "hq");
  await net.site("b").start();
  await net.ask("b", AdminService.method.purgeQueue, { queue: "to_hq" });
  await net.site("b").stop();
  net.network.heal("b", "hq");
  await expectInOrder(net, ["1", "2"]);
});

for (const [host, link] of Object.entries({ s: "s - a", b: "b - hq" })) {
  story(
    `a message that is dead-lettered at ${host} is not waited for, and not counted as removed`,
    detour({ sales: STRICT }, { links: { [link]: { max_lane_bytes: "150B", when_full: "dead-letter" } } }),
    async (net) => {
      const [from = "", to = ""] = link.split(" - ");
      const [first = "", dead = "", last = ""] = padded(3, 100);
      net.network.cut(from, to);
      await net.sendApart("s", SALES, [first, dead]);
      await net.until(async () => (await net.queue(`dead-letters@${host}`)).depth === 1);
      // If its sender still had it, it would come again, and might then find room.
      if (host === "b") await untilPassedOn(net);
      await net.reboot(host);
      net.network.heal(from, to);
      await net.settle();
      await net.send("s", SALES, [last]);
      expect((await net.drain(SALES)).texts).toEqual([first, last]);
      const { gapsTimedOut, voided } = await net.queue(SALES);
      expect([gapsTimedOut, voided]).toEqual([0n, {}]);
    },
  );
}

story("a gap times out, is logged and counted, and a latecomer is delivered once", NETWORK, async (net) => {
  const sales = await net.consume(SALES);
  await strand(net, () => net.send("s", SALES, ["0"]));
  const backup = net.site("b").disk.snapshot();
  await carry(net, SALES, ["1"]);
  net.site("hq").skewMs = 60 * MINUTE;
  await net.pass(5 * MINUTE - SECOND);
  await net.send("s", SALES, ["2"]);
  expect(sales.count).toBe(0);
  await net.until(() => sales.count === 2, 2 * SECOND);
  expect(net.logged(/sales@hq has waited long enough for number 1 of run \w+ of s,/)).toHaveLength(1);

  await net.reboot("hq");
  await carry(net, SALES, ["3"]);
  await net.site("b").start();
  await net.settle();
  await net.restart("b", () => net.site("b").disk.restore(backup));
  await net.settle();
  await net.pass(SECOND);
  expect(sales.texts).toEqual(["1", "2", "3", "0"]);
  expect((await net.queue(SALES)).gapsTimedOut).toBe(1n);
});

story("a later gap has its own full timeout", NETWORK, async (net) => {
  const sales = await net.consume(SALES);
  await overtake(net);
  await net.pass(4 * MINUTE);
  await net.site("b").stop();
  await turn(net, "b");
  await net.send("s", SALES, ["lost"]);
  await net.until(() => net.keys("a", PREFIX.lane).length > 0 && net.keys("s", PREFIX.lane).length === 0);
  await net.restart("a", () => net.site("a").disk.restore(new Map()));
  await turn(net, "hq");
  await carry(net, SALES, ["3"]);
  await net.pass(5 * MINUTE - SECOND);
  expect(sales.texts).toEqual(["1", "2"]);
  await net.until(() => sales.count === 3, 2 * SECOND);
});

story("a node that restarts more often than its gap_timeout still gives up", NETWORK, async (net) => {
  await overtake(net);
  for (let minutes = 0; minutes < 6; minutes++) {
    await net.pass(MINUTE + SECOND);
    await net.reboot("hq");
  }
  expect(await net.queue(SALES)).toMatchObject({ gapsTimedOut: 1n, holds: [], depth: 2 });
});

story("a wiped destination waits once, however many runs it has missed", NETWORK, async (net) => {
  await carry(net, SALES, ["before"]);
  await net.settle();
  await net.restart("hq", () => net.site("hq").disk.restore(new Map()));
  const sales = await net.consume(SALES);
  for (const body of numbered(3)) {
    await carry(net, SALES, [body]);
    await net.restart("s");
  }
  await net.until(() => sales.count === 3, 5 * MINUTE + 5 * SECOND);
  await carry(net, SALES, ["3"]);
  await net.until(() => sales.count === 4, SECOND);
  expect(sales.texts).toEqual(numbered(4));
});

story("an earlier run's held messages go first when a later run's wait ends", NETWORK, async (net) => {
  await strand(net, () => net.send("s", SALES, ["never"]));
  await turn(net, "b");
  await net.send("s", SALES, ["0"]);
  await net.until(() => net.keys("a", PREFIX.lane).length > 0 && net.keys("s", PREFIX.lane).length === 0);
  await net.site("a").stop();
  const backup = net.site("a").disk.snapshot();
  net.site("a").disk.restore(new Map());
  await net.site("a").start();
  await turn(net, "hq");
  await net.restart("s");
  await carry(net, SALES, ["1"]);
  await net.pass(4 * MINUTE);
  await net.restart("a", () => net.site("a").disk.restore(backup));
  await untilPassedOn(net);
  const sales = await net.consume(SALES);
  await net.until(() => sales.count === 2, MINUTE + SECOND);
  expect(sales.texts).toEqual(["0", "1"]);
});

story(
  "a wiped or restored origin, and a queue that is made strict, wait for nothing",
  detour({}),
  async (net) => {
    const { disk } = net.site("s");
    await carry(net, SALES, ["0"]);
    const backup = disk.snapshot();
    await net.restart("s");
    await carry(net, SALES, ["1"]);
    await net.settle();
    await redeclare(net, { sales: STRICT });
    await carry(net, SALES, ["2"]);
    await net.restart("s", () => disk.restore(backup));
    await carry(net, SALES, ["3"]);
    await net.restart("s", () => disk.restore(new Map()));
    await carry(net, SALES, ["4"]);
    await net.site("b").stop();
    await expectInOrder(net, numbered(5));
  },
);

story("deleting a queue that is no longer declared leaves nothing of what it held", NETWORK, async (net) => {
  await overtake(net);
  net.site("hq").disk.readLatencyMs = () => 500;
  await redeclare(net, {});
  expect((await net.queue(SALES)).depth).toBe(2);
  expect((await net.ask("hq", AdminService.method.deleteQueue, { queue: "sales" })).messages).toBe(2n);
  await net.pass(5 * SECOND);
  for (const prefix of [PREFIX.block, PREFIX.hold, `${PREFIX.queue}sales`])
    expect(net.keys("hq", prefix)).toEqual([]);
});

story("a queue that is no longer strict lets go of what it held", NETWORK, async (net) => {
  await overtake(net);
  await redeclare(net, {});
  const sales = await net.consume(SALES);
  await net.until(() => sales.count === 2, SECOND);
  expect(sales.texts).toEqual(["1", "2"]);
});

for (const when_full of ["hold", "drop-oldest", "dead-letter"]) {
  story(
    `held messages do not fill a queue that says ${when_full}`,
    detour({ sales: { ...STRICT, max_depth: 5, when_full } }),
    async (net) => {
      await strand(net, () => net.send("s", SALES, ["0"]));
      await carry(net, SALES, numbered(20).slice(1));
      await net.send("hq", SALES, ["local"]);
      expect((await net.queue(SALES)).depth).toBe(20);
      await net.site("b").start();
      await net.settle();
      const all = ["local", ...numbered(20)];
      expect(await net.waiting(SALES)).toEqual(when_full === "drop-oldest" ? all.slice(-5) : all);
    },
  );
}

story(
  "held messages do count towards the disk, and pause their own lane",
  detour({ sales: STRICT }, { nodes: { hq: { max_disk: "1MiB" } } }),
  async (net) => {
    const bodies = padded(200, 10_000);
    await strand(net, () => net.send("s", SALES, ["never"]));
    await net.sendApart("s", SALES, bodies);
    await net.until(
      async () => (await net.link("a", "hq")).reason?.includes("short of disk") === true,
      MINUTE,
    );
    await net.pass(MINUTE);
    expect((await net.queue(SALES)).depth).toBeLessThan(120);
    const [other, sales] = [await net.consume("other@hq"), await net.consume(SALES)];
    await net.send("s", "other@hq", ["passes"]);
    await net.until(() => other.count === 1, SECOND);
    await net.until(() => sales.count === bodies.length);
    expect(sales.texts).toEqual(bodies);
  },
);

story("a purge takes what is held", NETWORK, async (net) => {
  await overtake(net);
  const purge = (dryRun: boolean) =>
    net.ask("hq", AdminService.method.purgeQueue, { queue: "sales", dryRun });
  expect([(await purge(true)).messages, (await purge(false)).messages]).toEqual([2n, 2n]);
  expect(await net.queue(SALES)).toMatchObject({ depth: 0, holds: [], removed: { purged: 2n } });
  await carry(net, SALES, ["3"]);
  await expectInOrder(net, ["0", "3"]);
});

story("a held message that outlives its time to live is never delivered", NETWORK, async (net) => {
  await overtake(net);
  await net.send("s", SALES, ["stale"], { ttl: "10s" });
  await carry(net, SALES, ["3"]);
  await net.pass(MINUTE);
  await expectInOrder(net, numbered(4));
  expect((await net.queue(SALES)).removed).toEqual({ expired: 1n });
});

for (const prefix of [PREFIX.hold, PREFIX.lane, PREFIX.entry]) {
  story(`damage under ${prefix} is repaired, and the rest stays in order`, NETWORK, async (net) => {
    await overtake(net);
    const { disk } = net.site("hq");
    const [block = ""] = net.keys("hq", PREFIX.block);
    await net.restart("hq", () => disk.corrupt(net.keys("hq", prefix)[0]!));
    await net.until(() => net.logged(/STORE_DAMAGED.*is damaged, so/).length > 0);
    await net.untilLink("a", "hq", "UP");
    await expectInOrder(net, prefix === PREFIX.entry ? ["0", "2"] : numbered(3));
    // The block of a lost entry is left for salvage.
    if (prefix === PREFIX.entry) disk.drop(block);
  });
}

story(
  "messages that come in order cost a strict queue no more commits than another",
  NETWORK,
  async (net) => {
    let syncs = 0;
    net.site("hq").disk.syncLatencyMs = () => ++syncs && 2;
    const syncsFor = async (address: string) => {
      const before = syncs;
      for (const bodies of [numbered(5), numbered(5)]) {
        await net.sendApart("s", address, bodies, 1, SECOND);
        await net.restart("s");
        await net.untilLink("a", "s", "UP");
        await net.pass(SECOND);
      }
      return syncs - before;
    };
    expect(await syncsFor(SALES)).toBe(await syncsFor("other@hq"));
    expect(await net.waiting(SALES)).toHaveLength(10);
  },
);

story(
  "more than a window of held messages is released in order, through power cuts",
  NETWORK,
  async (net) => {
    const bodies = numbered(2200);
    net.site("hq").disk.readLatencyMs = () => 3 * net.dice.random();
    await strand(net, () => net.sendApart("s", SALES, bodies.slice(0, 10)));
    await carry(net, SALES, bodies.slice(10));
    await net.reboot("hq");
    await net.site("b").start();
    const isReleasing = () => net.keys("hq", `${PREFIX.entry}${SALES}/4/0`).length > 10;
    for (let ms = 0; ms < MINUTE && !isReleasing(); ms += 2) await net.pass(2);
    expect(net.keys("hq", PREFIX.hold)).toHaveLength(1);
    await net.reboot("hq");
    await net.site("b").stop();
    await expectInOrder(net, bodies);
  },
);

for (const address of [SALES, "topic:sales"]) {
  const queues = { sales: { ...STRICT, subscribe: "sales" }, loose: { subscribe: "sales" } };

  story(
    `the primary is a black hole with messages to ${address} in doubt, and heals: each comes once, in order`,
    regions(["s1"], { nodes: { hq: { queues } } }),
    async (net) => {
      const bodies = numbered(600);
      const sales = await net.consume(SALES);
      const sending = net.sendApart("s1", address, bodies, 2, 100);
      await net.until(() => sales.count >= 20);
      // First r1 takes messages that it cannot pass on, then some whose acknowledgement is lost, and then none.
      net.network.blackhole("r1", "hq");
      await net.pass(SECOND / 2);
      net.network.blackhole("r1", "s1", { oneWay: true });
      await net.pass(SECOND / 2);
      net.network.blackhole("s1", "r1");
      await untilFailedOver(net, "s1", "r1");
      await net.until(async () => (await net.queue(SALES)).held > 100n);
      expect(sales.count).toBeLessThan(40);

      for (const peer of ["s1", "hq"]) net.network.heal("r1", peer);
      await sending;
      await untilFailedOver(net, "s1", "r1", false);
      await net.send("s1", address, ["after"]);
      await net.settle();
      await net.until(() => sales.texts.at(-1) === "after");
      expect(sales.texts).toEqual([...bodies, "after"]);
      expect(sales.messages.map(({ path }) => path[1])).toEqual(expect.arrayContaining(["r1", "r2"]));
      expect((await net.queue(SALES)).gapsTimedOut).toBe(0n);
      if (address === SALES) return;
      const loose = await net.waiting("loose@hq");
      expect(loose).not.toEqual(sales.texts);
      expect(loose.toSorted()).toEqual(sales.texts.toSorted());
    },
  );
}
