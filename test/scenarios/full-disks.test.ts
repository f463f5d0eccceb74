import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { KiB, MiB } from "../../src/model/units.js";
import { failure, numbered } from "../support/messages.js";
import { MINUTE, padded, SECOND, story } from "./story.js";

const CHAIN = "s1 - r1 - hq";
const BODIES = padded(130, 10 * KiB);
const SMALL = { max_disk: "1MiB" };

story(
  "a node that restarts on a full disk refuses sends, drains, and takes them again",
  CHAIN,
  async (net) => {
    const { disk } = net.site("s1");
    disk.capacityBytes = MiB;
    net.network.cut("s1", "r1");
    const { accepted, error } = await net.sendUntilRefused("s1", "sales@hq", BODIES);
    expect(error).toEqual(failure("DISK_FULL", "free space on the disk"));
    await net.restart("s1", () => (disk.capacityBytes = 800 * KiB));
    await expect(net.send("s1", "sales@hq", ["more"])).rejects.toEqual(failure("DISK_FULL"));

    net.network.heal("s1", "r1");
    const sales = await net.drain("sales@hq");
    await net.pass(2 * SECOND);
    await net.send("s1", "sales@hq", ["more"]);
    await net.settle();
    expect(sales.texts).toEqual([...accepted, "more"]);
  },
);

story(
  "when another program fills a middle node's disk, messages wait and then flow, with no restart",
  CHAIN,
  async (net) => {
    const { disk } = net.site("r1");
    disk.capacityBytes = 0;
    await net.sendApart("s1", "sales@hq", numbered(100), 10);
    await net.pass(5 * MINUTE);
    expect((await net.queue("to_r1@s1")).depth).toBe(100);
    expect((await net.link("s1", "r1")).state).toBe("STALLED");
    disk.capacityBytes = 100 * MiB;
    expect((await net.drain("sales@hq")).texts).toEqual(numbered(100));
  },
);

story(
  "two full nodes, each with messages for the other, both drain",
  ["a - b", { nodes: { a: SMALL, b: SMALL } }],
  async (net) => {
    net.network.cut("a", "b");
    const fromA = await net.sendUntilRefused("a", "in@b", BODIES);
    const fromB = await net.sendUntilRefused("b", "in@a", BODIES);
    expect([fromA.error, fromB.error]).toEqual([
      failure("DISK_FULL", "max_disk"),
      failure("DISK_FULL", "max_disk"),
    ]);
    const [atA, atB] = [await net.consume("in@a"), await net.consume("in@b")];
    net.network.heal("a", "b");
    await net.settle();
    expect([atA.texts, atB.texts]).toEqual([fromB.accepted, fromA.accepted]);
  },
);

story("and so do two whose disks are the limit", "a - b", async (net) => {
  for (const { disk } of net.sites) disk.capacityBytes = MiB;
  // A node asks its disk for the free space once a second.
  await net.pass(SECOND);
  net.network.cut("a", "b");
  const fromA = await net.sendUntilRefused("a", "in@b", BODIES);
  const fromB = await net.sendUntilRefused("b", "in@a", BODIES);
  const [atA, atB] = [await net.consume("in@a"), await net.consume("in@b")];
  net.network.heal("a", "b");
  await net.settle();
  expect([atA.texts, atB.texts]).toEqual([fromB.accepted, fromA.accepted]);
  expect(net.logged(/Nothing is taken/)).toEqual([]);
});

story(
  "two middle nodes that are filled from both sides drain too",
  ["s1 - a - b - s2", { nodes: { a: SMALL, b: SMALL } }],
  async (net) => {
    net.network.cut("a", "b");
    await Promise.all([net.sendApart("s1", "in@s2", BODIES), net.sendApart("s2", "in@s1", BODIES)]);
    await net.pass(MINUTE);
    expect((await net.link("s1", "a")).reason).toContain("short of disk");
    net.network.heal("a", "b");
    expect((await net.drain("in@s1")).texts).toEqual(BODIES);
    expect((await net.drain("in@s2")).texts).toEqual(BODIES);
  },
);

story(
  "at max_disk the largest lane is paused, and a small one still flows",
  ["s1 - r1 - hq, s2 - r1", { nodes: { r1: SMALL } }],
  async (net) => {
    net.network.cut("r1", "hq");
    await net.sendApart("s1", "sales@hq", BODIES);
    await net.pass(MINUTE);
    const { heldBytes } = await net.ask("r1", AdminService.method.getNode, {});
    expect(heldBytes).toBeGreaterThan(0.9 * MiB);
    expect(heldBytes).toBeLessThanOrEqual(MiB);
    await expect(net.send("r1", "notes@s2", ["own"])).rejects.toEqual(failure("DISK_FULL"));

    const notes = await net.consume("notes@s2");
    await net.sendApart("s1", "notes@s2", numbered(50));
    await net.until(() => notes.count === 50, SECOND);
    net.network.heal("r1", "hq");
    expect((await net.drain("sales@hq")).texts).toEqual(BODIES);
    expect(net.logged(/room on the disk again/, "r1")).not.toEqual([]);
  },
);

story(
  "a consumer that answers each message drains the queue that has filled its node",
  ["s1 - hq", { nodes: { hq: { max_disk: "2MiB" } } }],
  async (net) => {
    const bodies = padded(600, 10_000);
    const receipts = await net.consume("receipts@s1");
    await net.sendApart("s1", "orders@hq", bodies, 25);
    await net.until(async () => (await net.link("s1", "hq")).reason?.includes("short of disk") === true);
    const hq = await net.client("hq");
    await expect(hq.send("orders", "more")).rejects.toMatchObject({ code: "DISK_FULL" });
    await expect(hq.send("other", Buffer.alloc(2_000_000))).rejects.toMatchObject({ code: "TOO_LARGE" });
    hq.consume("orders", (order) => hq.send("receipts@s1", parseInt(order.text())), {
      onError: (error) => expect.fail(String(error)),
    });
    await net.until(() => receipts.count === bodies.length, MINUTE);
    expect(receipts.texts).toEqual(numbered(600));
  },
);

story(
  "a message that can never fit is refused by itself, and those sent with it are taken",
  ["s1 - hq", { nodes: { s1: { max_disk: "100KiB" } } }],
  async (net) => {
    const s1 = await net.client("s1");
    const sends = ["before", "x".repeat(100_000), "after"].map((body) => s1.send("sales@hq", body));
    expect(await Promise.allSettled(sends)).toMatchObject([
      { status: "fulfilled" },
      { reason: { code: "TOO_LARGE", message: expect.stringContaining("max_disk") } },
      { status: "fulfilled" },
    ]);
    expect((await net.drain("sales@hq")).texts).toEqual(["before", "after"]);
  },
);
