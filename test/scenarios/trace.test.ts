import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { TraceService } from "../../src/gen/hopmq/v1/trace_pb.js";
import { MINUTE, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const { trace } = TraceService.method;

/** Each trail as in "s1 r1 hq", with the code of its failure. */
async function ways(net: Story, host: string, address: string, body = "") {
  const { trails } = await net.ask(host, trace, { address, body: Buffer.from(body) });
  return trails.map(({ stations, failure }) =>
    [...stations.map(({ node }) => node), failure?.code ?? []].flat().join(" "),
  );
}

story("a probe reports each hop and its time, and leaves nothing behind", "s1 - r1 - hq", async (net) => {
  net.network.shape("r1", "hq", { delayMs: 100 });
  const [trail] = (await net.ask("s1", trace, { address: "sales@hq" })).trails;
  expect(trail?.stations.map(({ sighting }) => sighting?.queue)).toEqual([
    "to_r1@s1",
    "to_hq@r1",
    "sales@hq",
  ]);
  expect(trail?.stations.map(({ roundTripUs }) => Math.round(roundTripUs / 10_000))).toEqual([0, 1, 21]);
  await net.settle();
  expect(await net.queueNames("hq")).not.toContain("sales@hq");
  expect(await ways(net, "s1", "here")).toEqual(["s1"]);
  await expect(ways(net, "s1", "sales@hx")).rejects.toMatchObject({ code: "UNKNOWN_NODE" });
});

story(
  "a probe stops where a message would, and follows a failover",
  ["s1 - r1 - hq, s1 - r2 - hq", { links: { "r1 - hq": { failover_after: "1m" } } }],
  async (net) => {
    net.network.cut("r1", "hq");
    await net.pass(SECOND);
    expect(await ways(net, "s1", "q@hq")).toEqual(["s1 r1 UNREACHABLE"]);
    await net.pass(2 * MINUTE);
    expect(await ways(net, "s1", "q@hq")).toEqual(["s1 r2 hq"]);
    await net.ask("s1", AdminService.method.setLinkPaused, { peer: "r2", paused: true });
    expect(await ways(net, "s1", "q@hq")).toEqual(["s1 r2 hq UNREACHABLE"]);
    await net.ask("s1", AdminService.method.setLinkPaused, { peer: "r2", paused: false });
    net.network.blackhole("r2", "hq");
    expect(await ways(net, "s1", "q@hq")).toEqual(["s1 r2 TIMEOUT"]);
  },
);

const SORTING = {
  nodes: {
    s1: { auto_create: false, queues: { q: { max_depth: 1, subscribe: "news" } } },
    s2: { queues: { q: { subscribe: "news", provide: { service: "stock" } } } },
  },
  rules: { sort: { cases: [{ where: "body.big", to: "q@s1" }], otherwise: "q@s2" } },
};

story(
  "every kind of address is resolved as for a message, and a queue says what it would do",
  ["s1 - hq, s2 - hq", SORTING],
  async (net) => {
    expect(await ways(net, "hq", "topic:news")).toEqual(["hq s1", "hq s2"]);
    expect(await ways(net, "hq", "topic:nothing")).toEqual([]);
    expect(await ways(net, "s1", "service:stock")).toEqual(["s1 hq s2"]);
    expect(await ways(net, "hq", "rule:sort", '{"big": true}')).toEqual(["hq s1"]);
    expect(await ways(net, "hq", "rule:sort", '{"big": false}')).toEqual(["hq s2"]);
    expect(await ways(net, "hq", "misspelt@s1")).toEqual(["hq s1 NOT_FOUND"]);
    await net.send("s1", "q", ["a"]);
    expect(await ways(net, "hq", "q@s1")).toEqual(["hq s1 QUEUE_FULL"]);
  },
);

const URGENT = {
  nodes: { s1: { queues: { q: { subscribe: { topic: "alarm", group: "crew", where: "priority == 9" } } } } },
  topics: { alarm: { priority: 9 } },
};

story(
  "a group's filter sees the priority of the topic, as for a message",
  ["s1 - hq", URGENT],
  async (net) => {
    await net.settle();
    expect(await ways(net, "hq", "topic:alarm")).toEqual(["hq s1"]);
  },
);

story(
  "a leaf is shown the way, and not what other nodes hold",
  ["s1 - hq", { nodes: { s1: { transit: false } }, access: { nodes: { s1: { send: "q@hq" } } } }],
  async (net) => {
    const depths = async (host: string, address: string) =>
      (await net.ask(host, trace, { address })).trails[0]?.stations.map(({ sighting }) => sighting?.depth);
    expect(await depths("s1", "q@hq")).toEqual([0n, undefined]);
    expect(await depths("hq", "q@s1")).toEqual([0n, 0n]);
    expect(await ways(net, "s1", "payroll@hq")).toEqual(["s1 hq ACCESS_DENIED"]);
  },
);
