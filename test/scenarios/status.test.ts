import { create } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { formatStatus } from "../../src/cli/status/format-status.js";
import { readStatus } from "../../src/cli/status/read-status.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { NodeReportSchema, Presence, Severity, StatusService } from "../../src/gen/hopmq/v1/status_pb.js";
import type { GetStatusRequestSchema } from "../../src/gen/hopmq/v1/status_pb.js";
import { MAX_REPORTED_QUEUES } from "../../src/server/status/limits.js";
import { troublesOf } from "../../src/server/status/troubles.js";
import { ask, client } from "../access/callers.js";
import { DAY, MINUTE, SECOND, story, topologyFor } from "./story.js";
import type { Story } from "./story.js";

const { getStatus } = StatusService.method;
const SHOPS = "s1 - r1 - hq, s2 - r1";

async function look(net: Story, request: MessageInitShape<typeof GetStatusRequestSchema> = {}) {
  const askedAt = net.clock.now();
  const answer = await net.ask("hq", getStatus, request);
  const tookMs = net.clock.now() - askedAt;
  const status = readStatus(answer, await net.ask("hq", AdminService.method.getNode, {}));
  const kinds = status.troubles.map(({ kind, nodes }) => `${kind} ${nodes.join()}`);
  return { ...status, tookMs, kinds, of: (name: string) => status.nodes.find((node) => node.name === name)! };
}

story("a sound network has no trouble, and nodes can be picked by name", SHOPS, async (net) => {
  await net.send("hq", "later@s1", ["a"], { delay: "2h" });
  await net.pass(60 * MINUTE);
  const status = await look(net);
  expect(status).toMatchObject({ health: "ok", queued: 1, outbound: 0 });
  expect(status.nodes.map(({ name, state }) => `${name} ${state}`)).toEqual([
    "hq online",
    "r1 online",
    "s1 online",
    "s2 online",
  ]);
  expect(status.tookMs).toBeLessThan(100);
  expect((await look(net, { nodes: ["s*"] })).nodes.map(({ name }) => name)).toEqual(["s1", "s2"]);
  await expect(look(net, { nodes: ["s3"] })).rejects.toMatchObject({ code: "UNKNOWN_NODE" });
  await expect(look(net, { waitMs: 2 * MINUTE })).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
});

story(
  "nodes behind a broken link are one trouble, at once, and keep their last figures with their age",
  SHOPS,
  async (net) => {
    await net.send("s1", "q", ["a", "b"]);
    await look(net);
    net.network.cut("r1", "hq");
    await net.send("hq", "prices@s2", ["c"]);
    await net.pass(10 * MINUTE);
    const status = await look(net);
    expect(status.tookMs).toBeLessThan(100);
    expect(status.kinds).toEqual(["offline r1,s1,s2", "waiting hq"]);
    expect(status.troubles[0]?.text).toContain("The link from hq to r1 has been down for 10m");
    expect(status.troubles[1]?.text).toContain(
      "to_r1@hq holds 1 message, the oldest for 10m. The link to r1 is down.",
    );
    expect(status.of("s1")).toMatchObject({ state: "offline", queued: 2 });
    expect(formatStatus(status, false)).toMatch(/^CRITICAL [^]*\ns1 +offline .* 10m ago\n/);
    net.network.heal("r1", "hq");
    await net.settle();
    expect((await look(net)).kinds).toEqual(["unread s1"]);
  },
);

story(
  "a silent node costs no more than the wait, and a slow one is silent only until it has answered",
  SHOPS,
  async (net) => {
    net.network.blackhole("s1", "r1");
    net.network.shape("s2", "r1", { delayMs: SECOND });
    const status = await look(net);
    expect(status.kinds).toEqual(["silent s1,s2"]);
    expect(status.tookMs).toBeLessThan(1.6 * SECOND);
    await net.pass(5 * SECOND);
    const again = await look(net);
    expect(again.kinds).toEqual(["silent s1"]);
    expect(again.of("s2").ageMs).toBeGreaterThan(5 * SECOND);
  },
);

story(
  "a link that goes down while its node is being asked is not denied",
  ["s1 - r1 - hq", { links: { "s1 - r1": { heartbeat: "2s" } } }],
  async (net) => {
    net.network.blackhole("s1", "r1");
    expect((await look(net)).troubles[0]?.text).toContain("no link is known to be down");
    await net.pass(7 * SECOND);
    const { kinds, troubles } = await look(net);
    expect(kinds).toEqual(["silent s1", "link r1"]);
    expect(troubles[0]?.text).not.toContain("no link");
    await net.pass(MINUTE);
    expect((await look(net)).kinds).toEqual(["offline s1"]);
  },
);

const TROUBLED = {
  nodes: {
    s1: { max_disk: "1MiB", auto_create: false, queues: { scans: {} } },
    s2: { queues: { q: { max_depth: 1 } } },
  },
};

story("each kind of trouble is found at its node", [SHOPS, TROUBLED], async (net) => {
  net.site("r1").skewMs = -5 * MINUTE;
  net.site("s2").topology = topologyFor(SHOPS, { ...TROUBLED, lists: { all: ["q@s2"] } });
  await net.restart("s2");
  await net.send("s1", "scans", [Buffer.alloc(850 * 1024)]);
  await net.send("hq", "misspelt@s1", ["a"]);
  await net.sendApart("hq", "q@s2", ["a", "b", "c"], 1, 10 * SECOND);
  await net.ask("s1", AdminService.method.setLinkPaused, { peer: "r1", paused: true });
  const { kinds, troubles, health } = await look(net, { patienceMs: 1000n });
  expect(kinds.toSorted()).toEqual([
    "clock r1",
    "dead-letters s1",
    "disk s1",
    "full r1",
    "full s2",
    "link r1",
    "topology s2",
    "unread s1",
  ]);
  expect(health).toBe("warning");
  expect(troubles.map(({ text }) => text).join("\n")).toMatch(/r1 is 5m behind the others/);
});

story("a queue that is stuck is not hidden by many that are newly unread", SHOPS, async (net) => {
  const picky = (await net.client("s1")).receive("stuck", { where: "type == 'other'" });
  void picky.next();
  await net.send("s1", "stuck", ["a"]);
  await net.pass(60 * MINUTE);
  for (let queue = 0; queue < MAX_REPORTED_QUEUES; queue++) await net.send("s1", `new${queue}`, ["b"]);
  expect((await look(net)).troubles).toMatchObject([{ kind: "waiting", subject: "stuck@s1" }]);
});

story("the clock that is called wrong may be that of the node that asks", SHOPS, async (net) => {
  net.site("hq").skewMs = DAY;
  expect((await look(net)).kinds).toEqual(["clock hq"]);
});

story(
  "what one administrator has gathered is not shown to another",
  ["s1 - hq", { access: { clients: { ops: { admin: true } } } }],
  async (net) => {
    expect((await ask(net, "hq", client("ops"), getStatus, {})).troubles).toEqual([]);
    const status = await look(net, { maxAgeMs: MINUTE });
    expect(status.kinds).toEqual(["refusing s1"]);
    expect(status.of("s1").heldBytes).toBeUndefined();
  },
);

test.each([
  [40, 0, undefined],
  [20, 0, Severity.WARNING],
  [20, 15, Severity.CRITICAL],
])("a certificate that had %i days left %i days ago", (leftDays, ageDays, severity) => {
  const report = create(NodeReportSchema, { capacityBytes: 1n, certificateLeftMs: BigInt(leftDays * DAY) });
  const sight = {
    name: "s1",
    presence: Presence.ONLINE,
    failure: undefined,
    report,
    ageMs: ageDays * DAY,
    roundTripMs: 0,
    skewMs: 0,
  };
  const [trouble] = troublesOf([sight], { patienceMs: MINUTE, topology: undefined });
  expect(trouble?.severity).toBe(severity);
});
