import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { DoctorService, Grade } from "../../src/gen/hopmq/v1/doctor_pb.js";
import { ask, client, DENIED, node } from "../access/callers.js";
import { MINUTE, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const { examine, introduce } = DoctorService.method;

/** Each warning and fault, as one line. */
async function troubles(net: Story, host: string): Promise<string[]> {
  const { observations } = await net.ask(host, examine, {});
  return observations
    .filter(({ grade }) => grade >= Grade.WARNING)
    .map(({ grade, check, text, remedy }) => `${Grade[grade]} ${check}: ${text} => ${remedy}`);
}

story("a healthy node has every check to show, and its store stays as it was", "s1 - hq", async (net) => {
  await net.pass(MINUTE);
  const before = net.site("s1").disk.snapshot();
  const { observations } = await net.ask("s1", examine, {});
  expect(observations.map(({ check, grade }) => [check, grade])).toEqual(
    ["node", "certificate", "disk", "sync", "port", "neighbour", "clock"].map((check) => [check, Grade.FINE]),
  );
  expect(observations.at(-1)?.text).toMatch(/agrees with hq/);
  expect(net.site("s1").disk.snapshot()).toEqual(before);
});

story("a slow disk is a warning, and one that hangs is a fault", "s1 - hq", async (net) => {
  const { disk } = net.site("s1");
  disk.syncLatencyMs = () => 400;
  expect(await troubles(net, "s1")).toEqual([expect.stringMatching(/^WARNING sync: .* 40\d milliseconds/)]);
  disk.syncLatencyMs = () => MINUTE;
  expect(await troubles(net, "s1")).toEqual([expect.stringMatching(/^FAULT sync: .* within 5 seconds/)]);
  disk.syncLatencyMs = () => 2;
  await net.pass(2 * MINUTE);
});

story("a full node names its limit", ["s1 - hq", { nodes: { s1: { max_disk: "1MiB" } } }], async (net) => {
  await net.sendUntilRefused("s1", "q", Array(100).fill("x".repeat(20_000)));
  expect(await troubles(net, "s1")).toEqual([
    expect.stringMatching(/^FAULT disk: .* 8[89] percent .* => Raise max_disk/),
  ]);
});

story("the clock that is blamed is the one that differs now", "s1 - hq, s2 - hq, s3 - hq", async (net) => {
  net.site("s1").skewMs = -10 * MINUTE;
  expect(await troubles(net, "s1")).toEqual([
    expect.stringMatching(/10 minutes behind hq\. => Set the clock that is wrong/),
  ]);
  expect(await troubles(net, "hq")).toEqual([
    expect.stringMatching(/10 minutes ahead of s1\. => Set the clock at s1/),
  ]);
  net.site("s1").skewMs = 0;
  net.site("hq").skewMs = 180 * MINUTE;
  expect(await troubles(net, "hq")).toEqual([
    expect.stringMatching(/3 hours ahead .* => Set this machine's clock/),
  ]);
  net.site("hq").skewMs = -net.clock.wall();
  expect(await troubles(net, "hq")).toEqual([expect.stringMatching(/^FAULT clock: .* 1 January 1970/)]);
  net.site("hq").skewMs = 0;
});

story(
  "each link that is not up has a remedy for its own end",
  ["s1 - hq, s2 - hq, s1 - spare", { links: { "s1 - spare": { backup: true } } }],
  async (net) => {
    await net.ask("s2", AdminService.method.setLinkPaused, { peer: "hq", paused: true });
    expect(await troubles(net, "s2")).toEqual([
      expect.stringMatching(/^WARNING .* paused .* => .*link resume/),
    ]);
    await net.site("spare").stop();
    await net.pass(10 * SECOND);
    expect(await troubles(net, "s1")).toEqual([
      expect.stringMatching(/^WARNING neighbour: The backup link to spare .* => Check/),
    ]);
    await net.site("s1").stop();
    await net.pass(SECOND);
    expect(await troubles(net, "hq")).toContainEqual(
      expect.stringMatching(/^FAULT .* link to s1 .* => It is s1 that dials/),
    );
    await net.site("s2").stop();
    await net.ask("hq", AdminService.method.setLinkPaused, { peer: "s2", paused: false });
    await net.pass(SECOND);
    expect(await troubles(net, "hq")).toEqual([
      expect.stringMatching(/^FAULT neighbour: s1 and s2 should dial/),
    ]);
  },
);

story(
  "a node introduces itself to its neighbours, and to no other node or stranger",
  ["s1 - r1 - hq", { nodes: { s1: { transit: false } }, access: { clients: { ledger: {} } } }],
  async (net) => {
    for (const caller of [node("r1"), client("ledger")])
      expect(await ask(net, "hq", caller, introduce, {})).toMatchObject({ node: "hq" });
    for (const caller of [node("s1"), client("stranger"), client("r1")])
      await expect(ask(net, "hq", caller, introduce, {})).rejects.toMatchObject(DENIED);
    net.site("r1").skewMs = 5 * MINUTE;
    expect(await troubles(net, "s1")).toEqual([expect.stringMatching(/5 minutes behind r1/)]);
  },
);
