import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { KiB } from "../../../src/model/units.js";
import { until } from "../../../test/support/processes.js";
import { atLeast, atMost, median, timed } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

const MB = 1_000_000;
const ROUNDS = 3;

type Tree = Awaited<ReturnType<typeof startTree>>;

/** Publications from a head office to two stores under one region, on lines that can be counted and cut. */
export const topics: Section = async (stage) => {
  const tree = await startTree(stage);
  const figures = await oneCopy(tree);
  await absentSubscriber(tree);
  return [...figures, await changesAcrossACut(tree), await besideAnAbsentStore(tree, stage.scaled(40_000))];
};

async function startTree(stage: Stage) {
  const store = {
    queues: {
      a: { subscribe: ["prices.*", "prices.**"] },
      b: { subscribe: "*.eu" },
      feed: { subscribe: "feed" },
    },
  };
  const { sites, proxies } = await startSites(stage, ["s1", "s2", "r1", "hq"], {
    shape: {},
    nodes: { s1: store, s2: store },
    pairs: [
      ["s1", "r1", { max_lane_bytes: "4MiB", when_full: "drop-oldest" }],
      ["s2", "r1"],
      ["r1", "hq"],
    ],
  });
  const [s1, s2, r1, hq] = sites;
  return { s1, s2, r1, hq, proxies, lineOfS1: proxies[0]! };
}

async function oneCopy({ s1, s2, hq, proxies }: Tree): Promise<Figure[]> {
  await (await hq.connect()).publish("prices.eu", randomBytes(MB));
  const held = [];
  for (const store of [s1, s2]) {
    await until(async () => (await store.depth("a")) === 1 && (await store.depth("b")) === 1);
    held.push((await store.ask<{ heldBytes: number }>("status")).heldBytes);
  }
  const carried = Math.max(...proxies.map(({ bytes }) => bytes.down));
  return [
    {
      measure: "1 MB for four queues: copies on the busiest link",
      values: [carried / MB],
      unit: "times",
      target: atMost(1.05),
    },
    {
      measure: "1 MB for four queues: copies stored at a store",
      values: [Math.max(...held) / MB],
      unit: "times",
      target: atMost(1.05),
    },
  ];
}

async function absentSubscriber({ s1, r1, hq, lineOfS1 }: Tree): Promise<void> {
  const { subscriptions } = await s1.connect();
  await subscriptions.add("news", "news.*");
  await until(async () => (await subscriptions.list()).every(({ learned }) => learned));
  await lineOfS1.cut();
  const traffic = new Traffic(KiB);
  const publish = await senderTo(hq, "topic:news.today");
  await traffic.send(publish, 100);
  for (const { server } of [hq, r1]) await server.stop("SIGKILL").then(() => server.start());
  await traffic.send(publish, 100);
  await lineOfS1.heal();
  await consume(s1, "news", traffic.check);
  await traffic.arrival();
  traffic.audit();
}

async function changesAcrossACut({ s1, s2, r1, hq, lineOfS1 }: Tree): Promise<Figure> {
  const [near, far] = [(await s1.connect()).subscriptions, (await hq.connect()).subscriptions];
  await lineOfS1.cut();
  await Promise.all([
    near.remove("news", "news.*"),
    near.add("news", "local.*"),
    far.add("news", "central.*"),
  ]);
  const elapsedMs = await timed(async () => {
    await lineOfS1.heal();
    await until(async () => [...(await near.list()), ...(await far.list())].every(({ learned }) => learned));
  });
  for (const site of [s1, s2, r1, hq]) {
    const entries = await site.ask<{ address: string; source: string }[]>("directory");
    const added = entries.filter(({ source }) => source === "durable").map(({ address }) => address);
    assert.deepEqual(
      added,
      ["topic:central.*", "topic:local.*"],
      `${site.server.name} has the wrong directory.`,
    );
  }
  return {
    measure: "Changes across a cut: from healing to agreement",
    values: [elapsedMs],
    unit: "milliseconds",
    target: atMost(5000),
  };
}

async function besideAnAbsentStore({ s1, s2, r1, hq, lineOfS1 }: Tree, count: number): Promise<Figure> {
  const traffic = new Traffic(KiB);
  let atS1 = 0;
  await consume(s1, "feed", () => atS1++);
  await consume(s2, "feed", traffic.check);
  const publish = await senderTo(hq, "topic:feed");
  const dropped = async () =>
    (await r1.ask<{ removed: { dropped?: number } }>("queue show to_s1")).removed.dropped ?? 0;
  const shares: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const presentMs = await traffic.carry(publish, count);
    await until(async () => (await r1.depth("to_s1")) === 0);
    await lineOfS1.cut();
    // The lane holds some 4,000, so even a small run gets it to its limit first.
    await traffic.carry(publish, 5000);
    shares.push(presentMs / (await traffic.carry(publish, count)));
    await lineOfS1.heal();
    await until(async () => atS1 + (await dropped()) === traffic.sent);
  }
  assert((await dropped()) > 0, "Nothing was dropped for the store that was away.");
  return {
    measure: "Beside a store that is away: rate against normal",
    values: [median(shares)],
    unit: "times",
    target: atLeast(0.8),
  };
}
