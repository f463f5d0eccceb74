import { expect } from "vitest";
import { KiB } from "../../src/model/units.js";
import { PREFIX } from "../../src/store/keys.js";
import { numbered } from "../support/messages.js";
import { padded, story } from "./story.js";

story(
  "a backlog beyond every window and cache drains in order, through cuts and restarts",
  "s1 - r1 - hq",
  async (net) => {
    const addresses = numbered(100).map((queue) => `q${queue}@hq`);
    const bodies = padded(250, KiB);
    for (const { disk } of net.sites) disk.readLatencyMs = () => 3 * net.dice.random();
    net.network.cut("r1", "hq");
    await Promise.all(addresses.map((address) => net.sendApart("s1", address, bodies)));
    net.network.shape("r1", "hq", { delayMs: 20, bytesPerSecond: 2000 * KiB });
    for (let round = 0; round < 10; round++) {
      net.network.heal("r1", "hq");
      await net.pass(net.dice.between(500, 1500));
      if (round % 3 === 2) await net.restart("r1");
      net.network.cut("r1", "hq");
    }
    expect((await net.queue("to_hq@r1")).depth).toBeGreaterThan(0);
    net.network.heal("r1", "hq");
    await net.settle();
    await net.restart("hq");
    const inboxes = await Promise.all(addresses.map((address) => net.consume(address)));
    await net.until(() => net.keys("hq", PREFIX.lane).length === 0);
    for (const { texts } of inboxes) expect(texts).toEqual(bodies);
  },
);
