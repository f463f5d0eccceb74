import { expect } from "vitest";
import { MAX_HOPS } from "../../src/model/limits.js";
import { numbered } from "../support/messages.js";
import { padded, SECOND, story, topologyFor } from "./story.js";

const TRIANGLE = "a - b - hq, a - hq";
const B_THROUGH_A = { nodes: { b: { routes: { hq: "a" } } } };

story(
  "two versions of the file that route through each other dead-letter a message with its path",
  [TRIANGLE, { nodes: { a: { routes: { hq: "b" } } } }],
  async (net) => {
    await net.restart("b", () => (net.site("b").topology = topologyFor(TRIANGLE, B_THROUGH_A)));
    await net.send("a", "sales@hq", ["round and round"]);
    const { messages } = await net.drain("dead-letters@b");
    expect(messages).toHaveLength(1);
    expect(messages[0]).toMatchObject({ reason: "HOP_LIMIT", address: "sales@hq" });
    expect(messages[0]?.path.join("")).toBe("ab".repeat(MAX_HOPS / 2));
  },
);

const LANE = { max_lane_bytes: "1000B" };

story(
  "full lanes in such a loop wait for each other, and flow once the files agree",
  [TRIANGLE, { nodes: { a: { routes: { hq: "b" } } }, links: { "a - b": LANE } }],
  async (net) => {
    const links = { "a - b": LANE };
    await net.restart("b", () => (net.site("b").topology = topologyFor(TRIANGLE, { ...B_THROUGH_A, links })));
    net.network.cut("a", "b");
    await Promise.all(["a", "b"].map((origin) => net.send(origin, "sales@hq", padded(10, 100))));
    net.network.heal("a", "b");
    await net.pass(10 * SECOND);
    expect((await net.link("a", "b")).reason).toContain("is full");

    await net.restart("a", () => (net.site("a").topology = net.site("b").topology));
    expect((await net.drain("sales@hq")).count).toBe(20);
  },
);

story(
  "messages in doubt on the old route and sent again on the new arrive once",
  [TRIANGLE, { nodes: { a: { routes: { hq: "b" } } } }],
  async (net) => {
    await net.pass(SECOND);
    net.network.cut("b", "hq");
    await net.send("a", "sales@hq", ["first"]);
    await net.pass(SECOND);
    net.network.blackhole("b", "a", { oneWay: true });
    await net.send("a", "sales@hq", ["in doubt"]);
    await net.pass(SECOND);
    expect((await net.queue("to_hq@b")).depth).toBe(2);

    await net.restart("a", () => (net.site("a").topology = topologyFor(TRIANGLE)));
    const sales = await net.consume("sales@hq");
    await net.until(() => sales.count === 1);
    net.network.heal("b", "hq");
    await net.settle();
    expect(sales.texts).toEqual(["in doubt", "first"]);
  },
);

story(
  "what waits for a node that has left the topology is dead-lettered, once",
  "s1 - r1 - hq",
  async (net) => {
    net.network.cut("r1", "hq");
    // More bundles than are moved in one commit, so that the power can fail half way.
    await net.sendApart("r1", "sales@hq", numbered(1100));
    await net.restart("r1", () => (net.site("r1").topology = topologyFor("s1 - r1")));
    for (let ms = 0; ms < SECOND && net.keys("r1", "l/dead-letters").length === 0; ms++) await net.pass(1);
    expect(net.keys("r1", "l/sales")).toHaveLength(1);
    await net.reboot("r1");
    await net.settle();
    await net.send("s1", "sales@hq", ["1100"]);
    const dead = await net.drain("dead-letters@r1");
    expect(dead.texts).toEqual(numbered(1101));
    expect(new Set(dead.messages.map(({ reason }) => reason))).toEqual(new Set(["UNKNOWN_NODE"]));
  },
);
