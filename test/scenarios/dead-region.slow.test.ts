import { expect } from "vitest";
import { numbered } from "../support/messages.js";
import { FAILOVER_MS, subscribed } from "./backup-routes.js";
import { SECOND, story } from "./story.js";

const STORES = Array.from({ length: 75 }, (_, index) => `s${index + 1}`);

story("75 stores ride out the death of their region", subscribed(STORES), async (net) => {
  const sales = await net.consume("sales@hq");
  const inboxes = await Promise.all(STORES.map((store) => net.consume(`prices@${store}`)));
  const trade = async (bodies: string[]) => {
    await net.sendApart("hq", "topic:prices.all", bodies);
    await Promise.all(STORES.map((store) => net.send(store, "sales@hq", bodies)));
  };
  const arrived = (count: number) =>
    sales.count === 75 * count && inboxes.every((inbox) => inbox.count === count);
  net.site("r1").crash({ silently: true, landed: false });
  await net.untilLink("hq", "r1", "DOWN");
  const downAt = net.clock.now();
  await trade(["0", "1", "2"]);
  await net.until(() => arrived(3));
  expect(net.clock.now() - downAt).toBeLessThan(FAILOVER_MS + 2 * SECOND);
  expect(net.logged(/Routes have changed/, "hq").length).toBeLessThan(10);

  await net.site("r1").start();
  await net.pass(2 * FAILOVER_MS);
  await trade(["3"]);
  await net.until(() => arrived(4));
  for (const { texts, messages } of inboxes) {
    expect(texts).toEqual(numbered(4));
    expect(messages.map(({ path }) => path[1])).toEqual(["r2", "r2", "r2", "r1"]);
  }
});
