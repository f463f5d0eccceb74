import { expect } from "vitest";
import type { Message } from "../../src/client/index.js";
import { LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import { AppliedVersionSchema } from "../../src/gen/hopmq/v1/topology_pb.js";
import { encode } from "../../src/model/encode.js";
import { TRIAL_MS } from "../../src/node/changing/topology-keeper.js";
import { pack } from "../../src/topology/pack.js";
import { ask, client, DENIED, dial, node } from "../access/callers.js";
import {
  apply,
  applyTopology,
  pollTopologies,
  reload,
  reloadWith,
  stateOf,
  untilRunning,
} from "./changing.js";
import { MINUTE, SECOND, story, topologyFor } from "./story.js";
import type { Settings, Story } from "./story.js";

const TREE = "s1 - north - hq, east - hq";
const ALL = ["hq", "north", "east", "s1"];
const MOVED = "s1 - east - hq, north - hq";

function edition(number: number, drawing = TREE, settings: Settings = {}) {
  return topologyFor(drawing, { ...settings, lists: { [`spare${number}`]: ["q@hq"] } });
}

story("a version reaches every node, one that was away too, and outlasts restarts", TREE, async (net) => {
  await net.site("s1").stop();
  await net.send("hq", "q@s1", ["waiting"]);
  expect(await apply(net, "hq", edition(1))).toMatchObject({ stamp: { serial: 1 } });
  await untilRunning(net, edition(1), "hq", "north", "east");
  const { unanswered } = await net.ask("hq", pollTopologies, {});
  expect(unanswered.map((each) => each.node)).toContain("s1");
  for (const host of ["hq", "north"]) await net.reboot(host);
  await net.site("s1").start();
  await untilRunning(net, edition(1), ...ALL);
  net.network.cut("s1", "north");
  await net.reboot("s1");
  await net.pass(5 * MINUTE);
  expect(await stateOf(net, "s1")).toMatchObject({ digest: edition(1).digest, serial: 1, setback: "" });
  net.network.heal("s1", "north");
  expect((await net.drain("q@s1")).texts).toEqual(["waiting"]);
});

story("a version is passed on over a link that it does away with", "hq - a - b", async (net) => {
  // Afterwards nobody would dial b, and b would know of nobody to dial.
  const next = topologyFor("b - hq, hq - a");
  net.network.shape("a", "b", { delayMs: 200, bytesPerSecond: 20_000 });
  const comment = Array.from({ length: 20_000 }, () => net.random()).join("");
  await apply(net, "hq", { ...next, text: () => `${next.text()}\n# ${comment}` });
  await untilRunning(net, next, "hq", "a", "b");
});

story("a node that was moved while away is told by the neighbour that refuses it", TREE, async (net) => {
  net.network.cut("s1", "north");
  await net.send("s1", "q@hq", ["sale"]);
  await apply(net, "hq", topologyFor(MOVED));
  await untilRunning(net, topologyFor(MOVED), "hq", "north", "east");
  net.network.heal("s1", "north");
  await untilRunning(net, topologyFor(MOVED), "s1");
  expect((await net.drain("q@hq")).messages).toMatchObject([{ path: ["s1", "east", "hq"] }]);
});

story("or by the new neighbour that it refuses", "hq - north - s1, hq - east", async (net) => {
  const next = topologyFor("hq - east - s1, hq - north");
  await net.site("s1").stop();
  await apply(net, "hq", next);
  await untilRunning(net, next, "hq", "north", "east");
  await net.site("s1").start();
  await untilRunning(net, next, "s1");
});

story(
  "a node that a version cuts off goes back, through a restart too, and takes the next",
  TREE,
  async (net) => {
    const broken = topologyFor(MOVED);
    net.network.cut("s1", "east");
    await apply(net, "hq", broken);
    await net.until(async () => (await stateOf(net, "s1")).digest === broken.digest);
    await net.reboot("s1");
    await net.pass(TRIAL_MS - 5 * SECOND);
    expect((await stateOf(net, "s1")).digest).toBe(broken.digest);
    await net.pass(10 * SECOND);
    const state = await stateOf(net, "s1");
    expect(state.digest).toBe(net.topology.digest);
    expect(state.setback).toMatch(/reached no neighbour in 1m with version 1/);
    await apply(net, "hq", edition(2));
    await untilRunning(net, edition(2), ...ALL);
    expect(await stateOf(net, "s1")).toMatchObject({ serial: 2, setback: "" });
  },
);

story(
  "it stays with the old version if that works, and is not given the same one again",
  "s1 - north - hq",
  async (net) => {
    // Nobody can dial s1, as behind NAT.
    const broken = topologyFor("north - s1, north - hq");
    const { network } = net;
    const host = network.host.bind(network);
    await net.site("north").stop();
    network.host = (name, standing) => {
      const real = host(name, standing);
      const dialled: typeof real.dial = (at, method) =>
        real.dial(at.host === "s1" ? { ...at, port: 1 } : at, method);
      return name === "north" ? { listen: real.listen.bind(real), dial: dialled } : real;
    };
    await net.site("north").start();
    await net.untilLink("hq", "north", "UP");
    await apply(net, "hq", broken);
    await net.until(async () => (await stateOf(net, "s1")).setback !== "");
    await untilRunning(net, net.topology, "s1");
    await net.reboot("s1");
    await net.pass(10 * MINUTE);
    expect(await stateOf(net, "s1")).toMatchObject({ digest: net.topology.digest, unsettled: false });
    await net.send("hq", "q@s1", ["reached"]);
    expect((await net.drain("q@s1")).texts).toEqual(["reached"]);
  },
);

story("a node tries a version again if going back has not helped", TREE, async (net) => {
  net.network.cut("s1", "east");
  await apply(net, "hq", topologyFor(MOVED));
  await net.until(async () => (await stateOf(net, "s1")).setback !== "");
  net.network.heal("s1", "east");
  await untilRunning(net, topologyFor(MOVED), "s1");
  expect((await stateOf(net, "s1")).setback).toBe("");
});

story("of an applied version and a site's file, the later wins", TREE, async (net) => {
  // Edited before the version came, and never reloaded.
  net.site("east").topology = edition(0);
  await apply(net, "hq", edition(1));
  await untilRunning(net, edition(1), ...ALL);
  expect(await net.ask("east", reload, {})).toMatchObject({ changed: false, serial: 1 });
  await net.restart("east");
  await untilRunning(net, edition(1), "east");

  await reloadWith(net, "east", edition(2));
  await net.restart("s1", () => (net.site("s1").topology = edition(3)));
  await net.ask("north", reload, { fromFile: true });
  await untilRunning(net, net.topology, "north");
  for (const host of ALL) await net.reboot(host);
  await net.pass(MINUTE);
  const digests = await Promise.all(ALL.map(async (host) => (await stateOf(net, host)).digest));
  expect(digests).toEqual([edition(1), net.topology, edition(2), edition(3)].map(({ digest }) => digest));

  await apply(net, "north", edition(4));
  await untilRunning(net, edition(4), ...ALL);
});

story("two versions applied at once end as one, and a wiped node gets that", TREE, async (net) => {
  await Promise.all([apply(net, "east", edition(1)), apply(net, "s1", edition(2))]);
  const winner = edition(1).digest > edition(2).digest ? edition(1) : edition(2);
  await untilRunning(net, winner, ...ALL);
  await net.restart("north", () => net.site("north").disk.restore(new Map()));
  await untilRunning(net, winner, "north");
});

story("a removed node is shown what it holds, keeps that, and is told nothing", TREE, async (net) => {
  await net.site("hq").stop();
  await net.send("east", "q@hq", ["last"]);
  await net.site("east").stop();
  await net.site("hq").start();
  const next = topologyFor("s1 - north - hq");
  await apply(net, "hq", next);
  await untilRunning(net, next, "hq", "north", "s1");
  await net.site("east").start();
  await net.pass(5 * MINUTE);
  expect(await stateOf(net, "east")).toMatchObject({
    serial: 0,
    waiting: [{ destination: "hq", messages: 1n }],
  });
});

story("a version that is wrong, or not the one compared, is refused", TREE, async (net) => {
  const text = edition(1).text();
  for (const [request, complaint] of [
    [{ deflatedText: pack(`${text}{`) }, /the applied topology:1:/],
    [{ deflatedText: Buffer.from(text) }, /not compressed/],
    [{ deflatedText: pack(" ".repeat(9_000_000)) }, /larger than 4/],
    [{ deflatedText: new Uint8Array(1_100_000) }, /over 1 ?MiB compressed/],
    [{ deflatedText: pack(topologyFor("s1 - north").text()) }, /does not have hq/],
    [{ deflatedText: pack(topologyFor(TREE, { routing: "auto" }).text()) }, /routing: auto/],
    [{ deflatedText: pack(text), replaces: edition(2).digest }, /has changed meanwhile/],
  ] as const)
    await expect(net.ask("hq", applyTopology, request)).rejects.toThrow(complaint);
  await net.ask("hq", applyTopology, { deflatedText: pack(text), dryRun: true });
  await net.pass(SECOND);
  for (const host of ALL)
    expect(await stateOf(net, host)).toMatchObject({ serial: 0, digest: net.topology.digest });
});

const GUARDED = {
  nodes: { s1: { transit: false } },
  access: { clients: { ops: { admin: true }, till: { send: "q@hq" } } },
};

story(
  "only an administrator of the network applies, and nothing is taken from a leaf",
  [TREE, GUARDED],
  async (net) => {
    const next = edition(1, TREE, GUARDED);
    const request = { deflatedText: pack(next.text()) };
    for (const standing of [client("till"), node("hq"), { machine: "hq" }])
      await expect(ask(net, "hq", standing, applyTopology, request)).rejects.toMatchObject(DENIED);
    await expect(ask(net, "s1", client("ops"), applyTopology, request)).rejects.toThrow(/s1 is a leaf/);

    await net.site("s1").stop();
    const stamp = { serial: 7, digest: next.digest };
    const versions = {
      has: stamp,
      slice: encode(AppliedVersionSchema, { stamp, ...request }),
      last: true,
    };
    for (const name of ["s1", "unknown"]) {
      const { stream } = dial(net, "north", node(name), LinkService.method.session);
      const hello = {
        protocol: 1,
        oldestProtocol: 1,
        network: next.network,
        node: name,
        run: "r",
        peer: "north",
        versions,
      };
      stream.send({ hello });
      stream.send({ cargo: { parcels: [{ versions }] } });
      await net.pass(SECOND);
      stream.close();
    }
    expect((await stateOf(net, "north")).serial).toBe(0);

    await net.site("s1").start();
    expect(await ask(net, "north", client("ops"), applyTopology, request)).toMatchObject({
      stamp: { serial: 1 },
    });
    await untilRunning(net, next, ...ALL);
  },
);

/** Has a consumer at the node hold a message, which keeps it from changing until that is acknowledged. */
async function holdUp(net: Story, host: string): Promise<Message> {
  await net.send(host, "slow", ["held"]);
  return (await (await net.client(host)).receive("slow").next()).value!;
}

async function untilChanged(net: Story, host: string): Promise<void> {
  await net.until(async () => (await stateOf(net, host)).digest !== net.topology.digest);
}

for (const [title, before, after, to] of [
  ["for a node that it does not have yet", "hq - north - s1", "hq - north - s1, north - s2", "q@s2"],
  ["for several nodes, of which one is new", "hq - north - s1", "hq - north - s1, north - s2", "q@s1,q@s2"],
  ["that its old route would send back", "north - hq - s2", "hq - north - s2", "q@s2"],
] as const) {
  story(`a node that is slow to change makes no dead letters of messages ${title}`, before, async (net) => {
    const held = await holdUp(net, "north");
    net.network.cut("s2", "north");
    await apply(net, "hq", topologyFor(after));
    await untilChanged(net, "hq");
    await net.sendApart("hq", to, ["one", "two"]);
    await net.send("hq", "q@north", ["not held up"]);
    await net.pass(5 * SECOND);
    expect(await net.waiting("q@north")).toEqual(["not held up"]);
    await held.ack();
    await net.until(async () => (await net.queue("to_north@hq")).depth === 0);
    expect(net.logged(/going to dead-letters/)).toEqual([]);
    expect(await net.waiting("to_s2@north")).toEqual(["one", "two"]);
  });
}

function granting(nodes: object): Settings {
  return { ...GUARDED, access: { ...GUARDED.access, nodes: { north: { send: "slow@north" }, ...nodes } } };
}

story(
  "nor of those that a leaf sends by a right that it has just been given",
  [TREE, granting({})],
  async (net) => {
    const held = await holdUp(net, "north");
    const text = topologyFor(TREE, granting({ s1: { send: "q@hq" } })).text();
    await ask(net, "north", client("ops"), applyTopology, { deflatedText: pack(text) });
    await untilChanged(net, "s1");
    await net.send("s1", "q@hq", ["sale"]);
    await net.pass(5 * SECOND);
    await held.ack();
    expect((await net.drain("q@hq")).texts).toEqual(["sale"]);
  },
);

story(
  "what a node has left with its neighbour comes again if its change is called off",
  "a - b - c",
  async (net) => {
    // The change waits until c has the version.
    net.network.shape("b", "c", { delayMs: 4 * SECOND });
    await apply(net, "b", topologyFor("a - b - c, b - d"));
    await untilChanged(net, "a");
    await net.send("a", "q@d", ["early"]);
    await net.pass(2 * SECOND);
    expect([await net.waiting("to_b@a"), await net.waiting("dead-letters@b")]).toEqual([["early"], []]);
    await net.ask("b", reload, { fromFile: true });
    await net.until(async () => (await net.queue("dead-letters@b")).depth === 1, 5 * SECOND);
  },
);
