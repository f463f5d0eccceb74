import assert from "node:assert/strict";
import { withCommas } from "../../../src/model/text.js";
import { KiB } from "../../../src/model/units.js";
import { until } from "../../../test/support/processes.js";
import { atMost } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import type { Site } from "../hopmq.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

const FAILOVER_MS = 3000;

/** Past the proxy, which runs in this process, and would stall the line whenever the senders are busy. */
const DIRECT = { address: undefined };

/** A store's primary line is cut. A backlog gathers each way, and has to get going over the backup. */
export const failover: Section = async (stage) => {
  const figures: Figure[] = [];
  for (const count of [100, 20_000]) {
    figures.push({
      measure: `Failover, ${withCommas(count)} waiting each way: beyond failover_after`,
      values: [await lateness(stage, stage.scaled(count))],
      unit: "milliseconds",
      target: atMost(1000),
    });
    await stage.clear();
  }
  return figures;
};

async function lateness(stage: Stage, count: number): Promise<number> {
  const { sites, proxies } = await startSites(stage, ["store", "north", "east", "hq"], {
    shape: {},
    nodes: { store: { queues: { prices: { subscribe: ["prices.*"] } } } },
    pairs: [
      ["store", "north", { failover_after: `${FAILOVER_MS}ms` }],
      ["store", "east", { ...DIRECT, backup: true }],
      ["north", "hq", DIRECT],
      ["east", "hq", DIRECT],
    ],
  });
  const [store, , , hq] = sites;
  const ways = [
    await wayBetween(store, "sales@hq", hq, "sales"),
    await wayBetween(hq, "topic:prices.eu", store, "prices"),
  ];
  const isAllUp = async (site: Site) =>
    (await site.ask<{ state: string }[]>("link list")).every(({ state }) => state === "up");
  await until(async () => (await isAllUp(store)) && (await isAllUp(hq)));

  // Both ends see a cut at once, so the link is called down no sooner than this.
  const cutAt = performance.now();
  await proxies[0]!.cut();
  const lateMs = await Promise.all(
    ways.map(async ({ traffic, send }) => {
      const sent = traffic.send(send, count);
      await traffic.arrival(traffic.arrived + 1);
      const firstAt = performance.now();
      await sent;
      await traffic.arrival();
      // The route has changed, so order is not promised.
      assert.deepEqual([traffic.arrived, traffic.doubled, traffic.damaged], [traffic.sent, 0, 0]);
      return firstAt - cutAt - FAILOVER_MS;
    }),
  );
  return Math.max(...lateMs);
}

async function wayBetween(from: Site, address: string, to: Site, queue: string) {
  const traffic = new Traffic(KiB);
  await consume(to, queue, traffic.check);
  const send = await senderTo(from, address);
  await traffic.carry(send, 1);
  return { traffic, send };
}
