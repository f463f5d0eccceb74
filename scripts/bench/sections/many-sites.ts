import assert from "node:assert/strict";
import { AdminService, LinkState } from "../../../src/gen/hopmq/v1/admin_pb.js";
import { KiB } from "../../../src/model/units.js";
import { PREFIX } from "../../../src/store/keys.js";
import { Dice } from "../../../test/simulation/dice.js";
import { topologyOf, World } from "../../../test/simulation/world.js";
import { atMost } from "../figures.js";
import type { Figure, Section } from "../figures.js";

const REGIONS = ["r1", "r2", "r3", "r4"];
const PATTERNS = Array.from({ length: 20 }, (_, index) => `department-${index}-of-twenty.*`);
const BODY_BYTES = 200 * KiB;
const LIMIT_MS = 600_000;

/** Hundreds of nodes, on the simulator's network and disks. What it counts is exact. */
export const manySites: Section = async (stage) => [
  ...(await inRegions(stage.quick ? 2 : 25, onePublication)),
  ...(await inRegions(stage.quick ? 2 : 75, sharedInterest)),
];

/** Starts hq, four regions and their stores, with 10 ms on each line. */
export async function inRegions(
  storesEach: number,
  measure: (world: World, stores: string[]) => Promise<Figure[]>,
) {
  const range = (region: string) => `${region}-store-{1..${storesEach}}`;
  const hubs = ["hq", ...REGIONS].map((name, index) => [name, { address: `127.0.0.1:${7401 + index}` }]);
  const stores = REGIONS.map((region) => [range(region), { queues: { prices: { subscribe: "prices.*" } } }]);
  const links = [{ from: REGIONS, to: "hq" }, ...REGIONS.map((to) => ({ from: range(to), to }))];
  const world = new World(
    topologyOf({ network: "bench", nodes: Object.fromEntries([...hubs, ...stores]), links }),
    new Dice(1),
  );
  const play = async () => {
    for (const { from, to } of world.topology.links) world.network.shape(from, to, { delayMs: 10 });
    await Promise.all(world.sites.map((site) => site.start()));
    return measure(
      world,
      world.sites.map(({ host }) => host).filter((host) => host.includes("store")),
    );
  };
  return world.clock.run(play(), LIMIT_MS);
}

async function onePublication(world: World, stores: string[]): Promise<Figure[]> {
  const blocksAt = (host: string) =>
    [...world.site(host).disk.contents.keys()].filter((key) => key.startsWith(PREFIX.block)).length;
  // With the stores cut off, each region holds the publication for all of its own at once.
  const lastMile = world.topology.links.filter(({ from }) => stores.includes(from));
  for (const { from, to } of lastMile) world.network.cut(from, to);
  const { recipients } = await (
    await world.site("hq").connect()
  ).publish("prices.eu", Buffer.alloc(BODY_BYTES));
  assert.equal(recipients, stores.length);
  let most = blocksAt("hq");
  assert(await world.within(60_000, () => blocksAt("hq") === 0), "The publication did not leave.");
  most = Math.max(most, ...REGIONS.map(blocksAt));
  for (const { from, to } of lastMile) world.network.heal(from, to);
  assert(
    await world.within(60_000, () => REGIONS.every((region) => blocksAt(region) === 0)),
    "It did not arrive.",
  );
  assert(
    stores.every((store) => blocksAt(store) > 0),
    "A store went without.",
  );
  most = Math.max(most, ...stores.map(blocksAt));
  const sentBytes = REGIONS.reduce((sum, region) => sum + world.network.sentBytes("hq", region), 0);
  return [
    {
      measure: "One publication to 100 stores: copies that leave the origin",
      values: [Math.round(sentBytes / BODY_BYTES)],
      unit: "count",
      target: atMost(4),
    },
    {
      measure: "One publication to 100 stores: most copies on one disk",
      values: [most],
      unit: "count",
      target: atMost(1),
    },
  ];
}

async function sharedInterest(world: World, stores: string[]): Promise<Figure[]> {
  const told: Uint8Array[] = [];
  world.network.inspect = ({ from, to, frame }) => {
    if (from === "r1" && to === "hq") told.push(frame);
    return undefined;
  };
  await Promise.all(
    stores.map(async (store) => {
      const { subscriptions } = await world.site(store).connect();
      await Promise.all(PATTERNS.map((pattern) => subscriptions.add("news", pattern)));
      assert(
        await world.within(
          120_000,
          async () => (
            await world.clock.sleep(500),
            (await subscriptions.list()).every(({ learned }) => learned)
          ),
        ),
      );
    }),
  );
  const text = Buffer.concat(told).toString("latin1");
  const tellings = Math.max(...PATTERNS.map((pattern) => text.split(pattern).length - 1));
  assert(tellings > 0, "The hub was told nothing.");

  const bothWays = () => world.network.sentBytes("r1", "hq") + world.network.sentBytes("hq", "r1");
  const isUp = async () =>
    (await world.ask("hq", AdminService.method.listLinks, {})).links.every(
      ({ state }) => state === LinkState.UP,
    );
  world.network.cut("r1", "hq");
  assert(await world.within(60_000, async () => !(await isUp())));
  const before = bothWays();
  world.network.heal("r1", "hq");
  assert(await world.within(60_000, isUp));
  await world.clock.sleep(2000);
  return [
    {
      measure: "300 stores with the same patterns: times that a region tells each",
      values: [tellings],
      unit: "count",
      target: atMost(1),
    },
    {
      measure: "300 stores with the same patterns: a reconnect, both ways",
      values: [bothWays() - before],
      unit: "fewBytes",
      target: atMost(2 * KiB),
    },
  ];
}
