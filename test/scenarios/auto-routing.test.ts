import { describe, expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { ownFile } from "../simulation/own-file.js";
import { numbered } from "../support/messages.js";
import { MINUTE, SECOND, story, topologyFor } from "./story.js";
import type { Settings, Story } from "./story.js";

const PRICES = { queues: { prices: { subscribe: "prices.*" } } };
const auto = (drawing: string, settings: Settings = {}) =>
  [drawing, { ...settings, routing: "auto" }] as const;

/** A story in which each node's file names only itself and its neighbours. It begins once all know each other. */
function autoStory(title: string, drawing: string, settings: Settings, tell: (net: Story) => Promise<void>) {
  story(title, [...auto(drawing, settings)], async (net) => {
    await Promise.all(net.sites.map((site) => site.stop()));
    for (const site of net.sites) {
      site.disk.restore(new Map());
      site.topology = ownFile(net.topology, site.node);
    }
    await Promise.all(net.sites.map((site) => site.start()));
    for (const { host } of net.sites) await untilKnown(net, host, net.sites.length - 1);
    await net.pass(SECOND);
    await tell(net);
  });
}

/** By destination, the next hop that a running node uses. */
async function routes(net: Story, host: string): Promise<Record<string, string>> {
  const page = await net.ask(host, AdminService.method.listRoutes, {});
  return Object.fromEntries(page.routes.map(({ destination, via }) => [destination, via]));
}

function untilKnown(net: Story, host: string, count: number): Promise<void> {
  return net.until(async () => Object.keys(await routes(net, host)).length === count);
}

/** Restarts nodes with their own part of another network. One that is new gets a site. */
async function redraw(net: Story, hosts: string[], drawing: string, settings: Settings = {}): Promise<void> {
  for (const host of hosts) {
    const site = net.sites.find((each) => each.host === host) ?? net.addSite(host);
    await net.restart(host, () => (site.topology = ownFile(topologyFor(...auto(drawing, settings)), host)));
  }
}

async function areLearned(net: Story, host: string): Promise<boolean[]> {
  return (await (await net.client(host)).subscriptions.list()).map(({ learned }) => learned);
}

describe("learning", () => {
  autoStory(
    "messages reach nodes that no file of theirs names",
    "s1 - r1 - hq, s2 - r2 - hq",
    {},
    async (net) => {
      await net.send("s1", "orders@s2", ["one"]);
      await net.send("s2", "orders@s*", ["all"]);
      expect((await net.drain("orders@s2")).texts.sort()).toEqual(["all", "one"]);
      expect((await net.drain("orders@s1")).texts).toEqual(["all"]);
      await expect(net.send("s1", "orders@s3", ["x"])).rejects.toMatchObject({
        code: "UNKNOWN_NODE",
        message: expect.stringContaining('s1 knows of no node "s3"'),
      });
    },
  );

  autoStory(
    "costs, backups and leaves that only others know of decide the way",
    "s - a - b - hq, s - c - d - hq, s - e - f - hq, s - g - leaf - hq",
    {
      links: { "b - hq": { backup: true }, "d - hq": { cost: 9 }, "f - hq": { cost: 8 } },
      nodes: { leaf: { transit: false } },
    },
    async (net) => expect((await routes(net, "s")).hq).toBe("e"),
  );

  autoStory(
    "what a node's own file declares reaches the others, and is learned only then",
    "s1 - r1 - hq, s2 - r1",
    { nodes: { s1: { queues: { ...PRICES.queues, stock: { provide: "stock" } } } } },
    async (net) => {
      await net.send("hq", "topic:prices.eu", ["price"]);
      await net.send("hq", "service:stock", ["count"]);
      expect((await net.drain("prices@s1")).texts).toEqual(["price"]);
      expect((await net.drain("stock@s1")).texts).toEqual(["count"]);
      expect(await areLearned(net, "s1")).toEqual([true]);

      net.network.cut("r1", "hq");
      await redraw(net, ["s1", "s2"], "s1 - r1 - hq, s2 - r1", { nodes: { s2: PRICES } });
      await net.pass(MINUTE);
      expect(await areLearned(net, "s2")).toEqual([false]);
      net.network.heal("r1", "hq");
      await net.until(async () => (await areLearned(net, "s2"))[0]!);
      expect(await net.directory("hq")).toEqual(["topic:prices.* s2"]);
    },
  );

  autoStory(
    "a node that is away stays known, through a restart too",
    "s1 - r1 - hq",
    { nodes: { s1: PRICES } },
    async (net) => {
      await Promise.all([net.site("s1").stop(), net.site("r1").stop()]);
      await net.send("hq", "prices@s1", ["before"]);
      await net.reboot("hq");
      await net.send("hq", "topic:prices.eu", ["after"]);
      await Promise.all([net.site("s1").start(), net.site("r1").start()]);
      expect((await net.drain("prices@s1")).texts.sort()).toEqual(["after", "before"]);
    },
  );

  autoStory(
    "a node that has never started is known once a neighbour names it",
    "r1 - hq",
    {},
    async (net) => {
      await redraw(net, ["r1"], "s1 - r1 - hq");
      await untilKnown(net, "hq", 2);
      await net.send("hq", "orders@s1", ["welcome"]);
      await net.until(async () => (await net.queue("to_s1@r1")).depth === 1);
      await redraw(net, ["s1"], "s1 - r1 - hq");
      expect((await net.drain("orders@s1")).texts).toEqual(["welcome"]);
    },
  );

  autoStory("a link that only one end names carries nothing", "a - b - c", {}, async (net) => {
    await redraw(net, ["a"], "a - b - c, a - c");
    await net.send("a", "q@c", ["round"]);
    expect((await net.drain("q@c")).texts).toEqual(["round"]);
    await net.until(async () =>
      (await net.link("a", "c")).reason.includes("Put the link in the files of both."),
    );
    await redraw(net, ["c"], "a - b - c, a - c");
    await net.until(async () => (await routes(net, "a")).c === "c");
  });

  story(
    "a file of the whole network serves before anything is learned",
    [...auto("s1 - r1 - hq", { nodes: { hq: PRICES } })],
    async (net) => {
      net.network.cut("s1", "r1");
      await net.restart("s1", () => net.site("s1").disk.restore(new Map()));
      await net.send("s1", "topic:prices.eu", ["early"]);
      net.network.heal("s1", "r1");
      expect((await net.drain("prices@hq")).texts).toEqual(["early"]);
      expect(await net.directory("s1")).toEqual(["topic:prices.* hq"]);

      await redraw(net, ["hq"], "s1 - r1 - hq");
      await net.until(
        async () => (await areLearned(net, "hq")).length === 0 && (await net.directory("s1")).length === 0,
      );
      expect(await (await net.client("s1")).publish("prices.eu", "late")).toMatchObject({ recipients: 0 });
    },
  );
});

describe("failover", () => {
  const strict = { nodes: { hq: { queues: { sales: { order: "strict" } } } } };

  autoStory(
    "waiting messages go round a failed link, and a strict queue keeps their order",
    "s - a - b - hq, s - c - d - hq",
    strict,
    async (net) => {
      net.network.blackhole("b", "hq");
      await net.sendApart("s", "sales@hq", numbered(100), 1, SECOND);
      expect((await net.drain("sales@hq")).texts).toEqual(numbered(100));
      expect((await routes(net, "s")).hq).toBe("c");
      net.network.heal("b", "hq");
      await net.until(async () => (await routes(net, "s")).hq === "a");
    },
  );

  autoStory(
    "a way that is added long after a link went down is taken",
    "s - a - hq, b - hq",
    {},
    async (net) => {
      net.network.cut("a", "hq");
      await net.send("s", "sales@hq", ["stuck"]);
      await net.pass(10 * MINUTE);
      await redraw(net, ["s", "b"], "s - a - hq, s - b - hq");
      expect((await net.drain("sales@hq")).texts).toEqual(["stuck"]);
    },
  );
});

describe("nothing is dead-lettered for want of a route", () => {
  const CHAIN = "s1 - r1 - r2 - r3 - hq";

  autoStory(
    "a wiped transit node learns from a neighbour before it takes its messages",
    CHAIN,
    { nodes: { hq: PRICES } },
    async (net) => {
      net.network.cut("r1", "r2");
      await net.site("r1").stop();
      await net.send("s1", "prices@hq", ["direct"]);
      await net.send("s1", "topic:prices.eu", ["shared"]);
      await net.restart("r1", () => net.site("r1").disk.restore(new Map()));
      await net.until(async () => (await net.queue("to_r2@r1")).depth === 2);
      net.network.heal("r1", "r2");
      expect((await net.drain("prices@hq")).texts.sort()).toEqual(["direct", "shared"]);
    },
  );

  autoStory(
    "a restored transit node learns of a node that is newer than its backup",
    "s1 - r1 - r2",
    {},
    async (net) => {
      const backup = net.site("r1").disk.snapshot();
      await redraw(net, ["r2", "hq"], "s1 - r1 - r2 - hq");
      await untilKnown(net, "s1", 3);
      await net.site("r1").stop();
      await net.send("s1", "q@hq", ["kept"]);
      await net.restart("r1", () => net.site("r1").disk.restore(backup));
      expect((await net.drain("q@hq")).texts).toEqual(["kept"]);
    },
  );

  story(
    "a backlog outlasts the change from static routing, which the two kinds make one by one",
    [CHAIN, { nodes: { hq: PRICES } }],
    async (net) => {
      net.network.cut("r1", "r2");
      await net.send("s1", "prices@hq", ["direct"]);
      await net.send("s1", "topic:prices.eu", ["shared"]);
      await net.until(async () => (await net.queue("to_r2@r1")).depth === 2);
      await redraw(net, ["r1"], CHAIN);
      net.network.heal("r1", "r2");
      await net.until(async () =>
        /r1 has "routing: auto", but r2 has static/.test((await net.link("r1", "r2")).reason),
      );
      await net.reboot("r1");
      expect((await net.queue("to__unknown@r1")).depth).toBe(2);
      expect(net.logged(/wait in to__unknown@r1/)).not.toEqual([]);
      await redraw(net, ["s1", "r2", "r3", "hq"], CHAIN, { nodes: { hq: PRICES } });
      expect((await net.drain("prices@hq")).texts.sort()).toEqual(["direct", "shared"]);
    },
  );

  autoStory(
    "what waits for a node that has left is set aside, and follows if it comes back",
    "s1 - r1 - hq, r2 - hq",
    { nodes: { s1: PRICES } },
    async (net) => {
      await net.site("s1").stop();
      await net.send("hq", "prices@s1", ["direct"]);
      await net.send("hq", "topic:prices.eu", ["shared"]);
      await net.until(async () => (await net.queue("to_s1@r1")).depth === 2);
      await redraw(net, ["r1"], "r1 - hq");
      await untilKnown(net, "hq", 2);
      await net.until(async () => (await net.queue("to__unknown@r1")).depth === 2);
      await expect(net.send("hq", "prices@s1", ["x"])).rejects.toMatchObject({ code: "UNKNOWN_NODE" });
      expect(await (await net.client("hq")).publish("prices.eu", "x")).toMatchObject({ recipients: 0 });
      expect(await net.directory("hq")).toEqual([]);

      await redraw(net, ["r2", "s1"], "s1 - r2 - hq", { nodes: { s1: PRICES } });
      expect((await net.drain("prices@s1")).texts.sort()).toEqual(["direct", "shared"]);
      expect(await net.directory("hq")).toEqual(["topic:prices.* s1"]);
    },
  );

  autoStory(
    "a node that leaves at run time takes its lanes out of the transmit queue, and they can be purged",
    "s1 - r1 - hq",
    { nodes: { s1: PRICES } },
    async (net) => {
      await (await net.client("hq")).subscriptions.add("news", "news");
      await net.ask("hq", AdminService.method.setLinkPaused, { peer: "r1", paused: true });
      await net.send("hq", "prices@s1", ["direct"]);
      await net.send("hq", "topic:prices.eu", ["shared"]);
      await net.site("s1").stop();
      await redraw(net, ["r1"], "r1 - hq");
      await untilKnown(net, "hq", 1);
      await net.ask("hq", AdminService.method.setLinkPaused, { peer: "r1", paused: false });
      await net.until(async () => (await net.queue("to__unknown@hq")).depth === 2);
      await net.until(async () => (await areLearned(net, "hq"))[0]!);
      await net.ask("hq", AdminService.method.purgeQueue, { queue: "to__unknown" });
      await net.until(() => net.keys("hq", PREFIX.block).length === 0);
    },
  );
});
