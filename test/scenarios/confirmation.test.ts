import { fromBinary } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { FrameSchema, LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import { unpackCargo } from "../../src/link/frames.js";
import { PREFIX } from "../../src/store/keys.js";
import { regions, untilFailedOver } from "./backup-routes.js";
import { CHAIN, damage, destroy, keeping, rebuild, reconciled, strand } from "./reconciling.js";
import { MINUTE, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

/** The signals and bundles that s1 sends or gets from now on. */
function tap(net: Story): string[] {
  const seen: string[] = [];
  net.network.inspect = ({ from, to, frame, method }) => {
    if (method !== LinkService.method.session || (from !== "s1" && to !== "s1")) return undefined;
    for (const { signal, header } of unpackCargo(fromBinary(FrameSchema, frame)) ?? [])
      if (signal ?? header) seen.push(signal?.body.case ?? "bundle");
    return undefined;
  };
  return seen;
}

story("a flow is stated once, and then costs nothing and is forgotten", CHAIN, async (net) => {
  const seen = tap(net);
  await net.sendApart("s1", "sales@hq", ["a", "b"]);
  await net.pass(2 * MINUTE);
  expect(seen).toEqual(["bundle", "bundle", "statement", "answer"]);
  expect(net.keys("s1", PREFIX.ownFlow)).toEqual([]);
  expect(await reconciled(net)).toEqual(["s1 sales: arrived 1-2"]);

  await net.restart("s1", () => damage(net, "s1", PREFIX.pastFlows));
  await net.untilLink("s1", "r1", "UP");
  expect(await reconciled(net)).toEqual(["s1 sales: arrived 1-2"]);
  expect(net.logged(/may not learn what it has lost/, "s1")).toHaveLength(1);
});

story("a steady trickle is stated twice a minute", CHAIN, async (net) => {
  const seen = tap(net);
  await net.sendApart("s1", "sales@hq", Array(18).fill("sale"), 1, 7 * SECOND);
  expect(seen.filter((kind) => kind === "statement").length).toBeLessThanOrEqual(5);
});

story(
  "a lost tail is found with no further traffic, also by an origin that has restarted",
  CHAIN,
  async (net) => {
    await net.sendApart("s1", "sales@hq", ["a", "b"], 1, 100);
    await strand(net, ["c", "d", "e"]);
    destroy(net, "r1");
    await net.reboot("s1");
    await rebuild(net);
    await net.until(() => net.logged(/MESSAGES_LOST/, "hq").length > 0, 15 * SECOND);
    expect(net.logged(/MESSAGES_LOST/, "s1").join()).toMatch(/numbers 3-5 of run \w+ of s1 for sales@hq\/4/);
    expect((await net.queue("sales@hq")).voided).toEqual({ lost: 3n });
    expect(await reconciled(net)).toEqual(["s1 sales: arrived 1-2; lost 3-5"]);
    await net.until(() => net.keys("s1", PREFIX.ownFlow).length === 0, 2 * MINUTE);
  },
);

story("what was called lost is delivered if it turns up, once", CHAIN, async (net) => {
  await strand(net, ["a", "b"]);
  const salvaged = destroy(net, "r1");
  await rebuild(net);
  await net.until(() => net.logged(/MESSAGES_LOST/, "hq").length > 0);
  for (let time = 0; time < 2; time++) {
    await net.restart("r1", () => net.site("r1").disk.restore(salvaged));
    await net.settle();
  }
  expect(await net.waiting("sales@hq")).toEqual(["a", "b"]);
  expect((await net.queue("sales@hq")).voided).toEqual({});
  expect(await reconciled(net)).toEqual(["s1 sales: arrived 1-2"]);
});

story(
  "a loss releases a strict queue",
  [CHAIN, { nodes: { hq: { queues: { sales: { order: "strict" } } } } }],
  async (net) => {
    await strand(net, ["a"]);
    destroy(net, "r1");
    await rebuild(net);
    const inbox = await net.consume("sales@hq");
    await net.send("s1", "sales@hq", ["b"]);
    await net.until(() => inbox.count === 1, 20 * SECOND);
  },
);

story(
  "a lost publication is reported for its node",
  [CHAIN, { nodes: { hq: { queues: { sales: { subscribe: "sold" } } } } }],
  async (net) => {
    await strand(net, ["a"], "topic:sold");
    destroy(net, "r1");
    await rebuild(net);
    await net.until(async () => (await net.undelivered("hq")).lost === 1n);
    expect(await reconciled(net)).toEqual(["s1 *: lost 1"]);
  },
);

story("what waits on a paused link is neither lost nor sent again", [CHAIN, keeping("1h")], async (net) => {
  await net.ask("r1", AdminService.method.setLinkPaused, { peer: "hq", paused: true });
  await net.sendApart("s1", "sales@hq", ["a", "b"]);
  await net.sendApart("s1", "other@hq", ["c"]);
  await net.pass(80 * SECOND);
  expect(await reconciled(net)).toEqual(["s1 sales: on-the-way 1-2"]);
  expect((await net.queue("to_hq@r1")).depth).toBe(3);
  expect(net.logged(/MESSAGES_LOST|Sending again/)).toEqual([]);
});

story(
  "nor is what waits for a full queue, behind a long backlog of others",
  [`s2 - r1, ${CHAIN}`, keeping("1h", { max_depth: 1 })],
  async (net) => {
    await net.send("s2", "sales@hq", ["first"]);
    await net.pass(SECOND);
    await net.sendApart("s2", "sales@hq", Array(300).fill("s2"));
    await net.send("s1", "sales@hq", ["s1"]);
    await net.pass(2 * MINUTE);
    expect((await net.queue("to_hq@r1")).depth).toBe(301);
    expect(net.logged(/MESSAGES_LOST|Sending again/)).toEqual([]);
  },
);

story("nor is a void that waits", [CHAIN, keeping("1h")], async (net) => {
  await net.ask("r1", AdminService.method.setLinkPaused, { peer: "hq", paused: true });
  await net.send("s1", "sales@hq", ["a"], { ttl: "1s" });
  await net.pass(MINUTE);
  expect(net.logged(/MESSAGES_LOST|Sending again/)).toEqual([]);
  await net.ask("r1", AdminService.method.setLinkPaused, { peer: "hq", paused: false });
  await net.settle();
  expect(await reconciled(net)).toEqual(["s1 sales: expired 1"]);
});

story(
  "what a dead node on the old route has stays on the way, until that node can be asked",
  regions(["s1"]),
  async (net) => {
    await strand(net, ["a", "b"]);
    net.site("r1").crash({ silently: true, landed: true });
    await untilFailedOver(net, "s1", "r1");
    await net.send("s1", "sales@hq", ["c"]);
    await net.pass(80 * SECOND);
    expect(await reconciled(net)).toEqual(["s1 sales: arrived 3; on-the-way 1-2", "r1 is silent"]);
    expect(net.logged(/Only r1 can have numbers 1-2/, "s1")).not.toEqual([]);
    await rebuild(net);
    expect((await net.drain("sales@hq")).texts).toEqual(["c", "a", "b"]);
    expect(net.logged(/MESSAGES_LOST/)).toEqual([]);
  },
);

story(
  "a site that is switched off elsewhere does not leave a loss in doubt",
  `s2 - r1, ${CHAIN}`,
  async (net) => {
    await net.site("s2").stop();
    await strand(net, ["a"]);
    destroy(net, "r1");
    await rebuild(net);
    await net.until(() => net.logged(/MESSAGES_LOST/, "hq").length > 0, 20 * SECOND);
  },
);

story("reconcile asks the origins, so it knows of what has not been stated", CHAIN, async (net) => {
  await net.ask("s1", AdminService.method.setLinkPaused, { peer: "r1", paused: true });
  await net.send("s1", "sales@hq", ["a", "b"]);
  expect(await reconciled(net)).toEqual(["s1 sales: on-the-way 1-2"]);
});

story("it finds what a wiped destination lacks of flows that were done with", CHAIN, async (net) => {
  await net.send("s1", "sales@hq", ["a", "b"]);
  await net.restart("s1");
  await net.until(() => net.keys("s1", PREFIX.ownFlow).length === 0);
  destroy(net, "hq");
  await net.site("hq").start();
  await net.untilLink("hq", "r1", "UP");
  expect(await reconciled(net)).toEqual(["s1 sales: on-the-way 1-2"]);
  await net.pass(10 * SECOND);
  expect(await reconciled(net)).toEqual(["s1 sales: lost 1-2"]);
});

story("and what a wiped origin had stated and not sent", CHAIN, async (net) => {
  await net.ask("s1", AdminService.method.setLinkPaused, { peer: "r1", paused: true });
  await net.send("s1", "sales@hq", ["a"]);
  await net.pass(5 * SECOND);
  destroy(net, "s1");
  await net.site("s1").start();
  await net.untilLink("s1", "r1", "UP");
  await reconciled(net);
  await net.pass(10 * SECOND);
  expect(await reconciled(net)).toEqual(["s1 sales: lost 1"]);
});
