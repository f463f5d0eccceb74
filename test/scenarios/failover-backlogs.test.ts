import { expect } from "vitest";
import { LaneRecordSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { decodeRecord } from "../../src/store/record.js";
import { numbered } from "../support/messages.js";
import { FAILOVER_MS, regions, subscribed, untilFailedOver } from "./backup-routes.js";
import { padded, SECOND, story, topologyFor } from "./story.js";
import type { Story } from "./story.js";

function pause(net: Story, host: string, peer: string, paused = true): Promise<unknown> {
  return net.ask(host, AdminService.method.setLinkPaused, { peer, paused });
}

/** Publishes at hq, each in a bundle of its own: by turns for s1, for s2 and for both. Returns what each is to get. */
async function publishBacklog(net: Story, bodies: readonly string[]): Promise<Record<"s1" | "s2", string[]>> {
  const topics = ["s1", "s2", "all"];
  for (const [index, body] of bodies.entries())
    await net.send("hq", `topic:prices.${topics[index % 3]}`, [body]);
  return {
    s1: bodies.filter((_, index) => index % 3 !== 1),
    s2: bodies.filter((_, index) => index % 3 !== 0),
  };
}

story(
  "a shared backlog is split in order, with no block copied and no gaps left",
  subscribed(["s1", "s2"]),
  async (net) => {
    for (const region of ["r1", "r2"]) await pause(net, "hq", region);
    const expected = await publishBacklog(net, numbered(600));
    const blocks = net.keys("hq", PREFIX.block);
    net.network.cut("s1", "r1");
    await net.until(async () => (await net.queue("to_r2@hq")).depth === 400);
    await net.pass(SECOND);
    expect(await net.waiting("to_r1@hq")).toEqual(expected.s2);
    expect(net.keys("hq", PREFIX.block)).toEqual(blocks);
    const key = `${PREFIX.lane}*@r1/4`;
    const lane = decodeRecord(
      key,
      LaneRecordSchema,
      net.site("hq").disk.contents.get(key) ?? new Uint8Array(),
    );
    expect(lane?.positions.length).toBeLessThan(64);

    for (const region of ["r1", "r2"]) await pause(net, "hq", region, false);
    expect((await net.drain("prices@s1")).texts).toEqual(expected.s1);
    expect((await net.drain("prices@s2")).texts).toEqual(expected.s2);
    expect(net.keys("hq", PREFIX.block)).toEqual([]);
  },
);

story(
  "a split keeps order through newer messages, power cuts and a change back",
  subscribed(["s1", "s2"]),
  async (net) => {
    for (const region of ["r1", "r2"]) await pause(net, "hq", region);
    const expected = await publishBacklog(net, numbered(1200));
    // So slow that the link is taken back before the split is done.
    net.site("hq").disk.readLatencyMs = () => 4000;
    const publishNewer = async (body: string) => {
      await net.send("hq", "topic:prices.all", [body]);
      for (const bodies of Object.values(expected)) bodies.push(body);
    };
    const hasMoved = () => net.keys("hq", `${PREFIX.lane}*@r2`).length > 0;
    net.network.cut("s1", "r1");
    await net.until(hasMoved);
    await publishNewer("during the split");
    net.site("hq").disk.readLatencyMs = () => 0;
    await net.reboot("hq");
    net.site("hq").disk.readLatencyMs = () => 4000;
    await publishNewer("after the power cut");
    net.network.heal("s1", "r1");
    await untilFailedOver(net, "s1", "r1", false);
    await net.pass(100);
    await publishNewer("after the change back");
    expect(net.keys("hq", `${PREFIX.entry}*@r2`).length).toBeLessThan(800);
    net.site("hq").disk.readLatencyMs = () => 0;
    for (const region of ["r1", "r2"]) await pause(net, "hq", region, false);
    const inbox = await net.drain("prices@s1");
    expect(inbox.texts).toEqual(expected.s1);
    expect(new Set(inbox.messages.map(({ path }) => path.join(" ")))).toEqual(new Set(["hq r1 s1"]));
    expect((await net.drain("prices@s2")).texts).toEqual(expected.s2);
  },
);

story("a split comes to its end while publications keep coming", subscribed(["s1", "s2"]), async (net) => {
  const inboxes = [await net.consume("prices@s1"), await net.consume("prices@s2")];
  net.site("hq").disk.readLatencyMs = () => 30;
  net.network.cut("s1", "r1");
  await net.pass(FAILOVER_MS - 200);
  await pause(net, "hq", "r1");
  const publishing = net.sendApart("hq", "topic:prices.all", numbered(400), 1, 5);
  await net.until(() => inboxes[0]!.count >= 200);
  // Newer ones go straight to their lane, and do not wait for a read.
  const { arrivalsMs, messages } = inboxes[0]!;
  const delayMs = (index: number) =>
    arrivalsMs[index]! - (messages[index]!.createdAt.getTime() - net.clock.wall() + net.clock.now());
  expect(Math.max(delayMs(197), delayMs(198), delayMs(199))).toBeLessThan(30);
  await publishing;
  await pause(net, "hq", "r1", false);
  await net.settle();
  for (const { texts } of inboxes) expect(texts).toEqual(numbered(400));
});

story(
  "what is on a slow line that stays up goes again by the new route",
  subscribed(["s1", "s2"]),
  async (net) => {
    const bodies = padded(300, 1000);
    const inboxes = await Promise.all(
      ["prices@s1", "prices@s2", "orders@s1"].map((queue) => net.consume(queue)),
    );
    net.network.shape("hq", "r1", { delayMs: 400, bytesPerSecond: 20_000 });
    await net.sendApart("hq", "topic:prices.all", bodies, 3);
    await net.sendApart("hq", "orders@s1", bodies, 3);
    net.network.cut("s1", "r1");
    await net.until(() => inboxes[0]!.count === 300 && inboxes[2]!.count === 300);
    expect((await net.queue("to_r1@hq")).depth).toBeGreaterThan(0);
    await net.settle();
    for (const { texts } of inboxes) expect(texts.toSorted()).toEqual(bodies.toSorted());
    expect(inboxes[1]!.texts).toEqual(bodies);
  },
);

story(
  "voids follow the route, and a full lane takes senders again",
  regions(["s1"], { links: { "s1 - r1": { max_lane_bytes: "1000B" } } }),
  async (net) => {
    net.network.cut("s1", "r1");
    await net.send("s1", "sales@hq", numbered(7));
    await net.ask("s1", AdminService.method.purgeQueue, { queue: "to_r1" });
    const { accepted, error } = await net.sendUntilRefused("s1", "sales@hq", padded(20, 100));
    expect(error).toMatchObject({ code: "QUEUE_FULL" });
    await untilFailedOver(net, "s1", "r1");
    await net.send("s1", "sales@hq", ["taken"]);
    expect((await net.drain("sales@hq")).texts).toEqual([...accepted, "taken"]);
    expect((await net.queue("sales@hq")).voided).toEqual({ purged: 7n });
  },
);

story("a shared backlog follows a route that the topology has changed", "a - b - c, a - c", async (net) => {
  net.network.cut("a", "c");
  await net.sendApart("a", "x@b,x@c", numbered(5));
  const detour = topologyFor("a - b - c, a - c", { links: { "a - c": { cost: 9 } } });
  await net.restart("a", () => (net.site("a").topology = detour));
  const inbox = await net.consume("x@c");
  await net.until(() => inbox.count === 5, 5 * SECOND);
  expect(inbox.texts).toEqual(numbered(5));
});
