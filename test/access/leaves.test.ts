import { create, toBinary } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { CleaningService } from "../../src/gen/hopmq/v1/cleaning_pb.js";
import type { SignalSchema } from "../../src/gen/hopmq/v1/confirmation_pb.js";
import { DirectoryNewsSchema } from "../../src/gen/hopmq/v1/directory_pb.js";
import { LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import type { ParcelSchema } from "../../src/gen/hopmq/v1/link_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { DAY, MINUTE, padded, story, topologyFor } from "../scenarios/story.js";
import type { Settings, Story } from "../scenarios/story.js";
import { blockOf, parcelOf } from "../server/raw-client.js";
import { ownFile } from "../simulation/own-file.js";
import { DENIED, dial, node } from "./callers.js";

const STAR = "s1 - hq, s2 - hq";
const LEAVES = { s1: { transit: false }, s2: { transit: false } };
const ANYTHING = { send: "**", publish: "**", subscribe: "**", bind: "**" };
const STORES = {
  send: ["sales@hq", "service:stock", "list:books", "user:alice"],
  publish: "sales.{node}",
  subscribe: "prices.**",
};
const SHOP = {
  nodes: {
    ...LEAVES,
    hq: { queues: { stock: { provide: "stock" }, payroll: {}, takings: { subscribe: "sales.*" } } },
  },
  lists: { books: ["books@hq"] },
  access: { nodes: { "s*": STORES, hq: ANYTHING } },
} satisfies Settings;
const LAX = { ...SHOP, access: { nodes: { "*": ANYTHING } } };

async function giveFile(net: Story, host: string, settings: Settings, drawing = STAR) {
  await net.restart(host, () => (net.site(host).topology = topologyFor(drawing, settings)));
}

async function subscriptionsAt(net: Story, host: string) {
  return (await net.directory(host)).filter((line) => /topic:. /.test(line));
}

function retry(net: Story, host: string) {
  return net.ask(host, CleaningService.method.moveMessages, { queue: "dead-letters" });
}

/** Takes the place of s1, with its certificate, and says what it is told to. */
async function impostor(net: Story, hello = {}) {
  await net.site("s1").stop();
  const call = dial(net, "hq", node("s1"), LinkService.method.session);
  call.stream.send({ hello: { protocol: 1, network: "test", node: "s1", run: "r", peer: "hq", ...hello } });
  await net.until(() => call.heard.some(({ credit }) => credit));
  let serial = 0n;
  /** Resolves with why it was rejected, or with "taken". */
  const send = async (parcel: MessageInitShape<typeof ParcelSchema>) => {
    const before = call.heard.length;
    const answer = () =>
      call.heard.slice(before).find(({ committed, rejections }) => committed.length + rejections.length);
    call.stream.send({ cargo: { parcels: [{ ...parcel, serial: ++serial }] } });
    await net.until(() => answer() !== undefined, MINUTE);
    return answer()?.rejections[0]?.reason?.message ?? "taken";
  };
  const tell = (news: MessageInitShape<typeof DirectoryNewsSchema>) => {
    const bytes = toBinary(DirectoryNewsSchema, create(DirectoryNewsSchema, news));
    call.stream.send({ cargo: { parcels: [{ news: { bytes, last: true } }] } });
  };
  const signal = (sent: MessageInitShape<typeof SignalSchema>) =>
    call.stream.send({ cargo: { parcels: [{ signal: sent }] } });
  return { send, tell, signal };
}

story(
  "a leaf's neighbour goes by where a bundle would go, and not by what it says",
  [STAR, SHOP],
  async (net) => {
    const { send } = await impostor(net);
    let number = 0;
    const bundle = (address: string, leg: object, more = {}) => {
      const legs = [{ node: "hq", queue: "*", first: BigInt(++number), ...leg }];
      return parcelOf(number, { origin: "s1", path: ["s1"], address, legs, ...more });
    };
    const to = (queue: string, more = {}) => ({ recipients: [{ queue, ...more }] });
    const sales = { queue: "sales" };
    const { block, checksum } = blockOf({
      bodies: [Buffer.from("x")],
      properties: [{ replyTo: "payroll@hq" }],
    });
    const table = [
      [bundle("sales@hq", sales), /taken/],
      [bundle("list:books", to("books")), /taken/],
      [bundle("service:stock", { queue: "service:stock", ...to("stock") }), /taken/],
      [bundle("topic:sales.s1", { subscribers: true }, { topics: ["sales.s1"] }), /taken/],
      [bundle("user:alice", { queue: "user:alice", ...to("payroll", { name: "user:alice" }) }), /taken/],
      [bundle("sales@hq", sales, { origin: "s2", path: ["s2", "s1"] }), /may not pass on messages of s2/],
      [bundle("sales@hq", sales, { origin: "s2", relay: { run: "r", path: ["s2"] } }), /messages of s2/],
      [
        bundle("sales@hq", sales, { path: ["s2", "s1"], relay: { run: "r", path: ["s1"] } }),
        /messages of s2/,
      ],
      [bundle("payroll@hq", { queue: "payroll" }), /s1 may not send to payroll@hq/],
      [bundle("sales@hq", { queue: "payroll" }), /does not lead to payroll@hq/],
      [bundle("list:books", to("payroll")), /does not lead to payroll@hq/],
      [bundle("service:stock", { queue: "service:stock", ...to("payroll") }), /does not lead to payroll@hq/],
      [bundle("service:stock", { queue: "service:pay" }), /does not lead to service:pay/],
      [bundle("user:alice", { queue: "user:alice", ...to("payroll") }), /does not lead to payroll@hq/],
      [
        bundle("tmp.reply-000000000000@hq", { queue: "tmp.*", ...to("payroll") }),
        /does not lead to payroll@hq/,
      ],
      [
        bundle("topic:sales.s1", to("payroll", { topic: "sales.s1" }), { topics: ["sales.s1"] }),
        /payroll@hq/,
      ],
      [
        bundle("topic:sales.s1", { subscribers: true }, { topics: ["sales.s2"] }),
        /does not lead to topic:sales.s2/,
      ],
      [bundle("sales@hq", to("sales", { topic: "sales.s2" })), /does not lead to/],
      [bundle("sales@hq", to("payroll"), { pass: "a" }), /does not lead to payroll@hq/],
      [
        bundle("sales@hq", sales, { report: { events: ["arrived"], replyTo: "payroll@hq" } }),
        /reply address/,
      ],
      [
        { ...bundle("sales@hq", sales, { checksum, blockBytes: block.length }), slice: block },
        /reply address/,
      ],
    ] as const;
    for (const [index, [parcel, answer]] of table.entries())
      expect(await send(parcel), `row ${index}`).toMatch(answer);

    for (const queue of ["sales", "books", "stock", "takings"])
      expect(await net.waiting(`${queue}@hq`)).toHaveLength(1);
    for (const queue of ["payroll", "dead-letters"]) expect(await net.waiting(`${queue}@hq`)).toEqual([]);

    // Only the queue's own node can tell that a pass is made up.
    expect(await send(bundle("payroll@hq", { queue: "payroll" }, { pass: "0".repeat(32) }))).toBe("taken");
    expect((await retry(net, "hq")).cleaning).toMatchObject({ messages: 0n, staying: [{ reason: DENIED }] });
    expect(await net.waiting("payroll@hq")).toEqual([]);
  },
);

story(
  "a leaf can neither void another node's messages, nor make a queue with a void",
  [STAR, SHOP],
  async (net) => {
    const { id } = await (await net.client("s2")).send("sales@hq", "first");
    const { send } = await impostor(net);
    const voided = {
      run: id.split(".")[1],
      node: "hq",
      priority: 4,
      reason: "purged",
      numbers: [{ start: 1n, end: 9n }],
    };
    await send({ void: { ...voided, origin: "s2", queue: "sales" } });
    await send({ void: { ...voided, origin: "s1", queue: "litter" } });
    await net.send("s2", "sales@hq", ["second"]);
    await net.settle();
    expect(await net.waiting("sales@hq")).toEqual(["first", "second"]);
    expect(await net.queueNames("hq")).not.toContain("litter@hq");
    expect(net.logged(/Refused the node s1. .* a void of s2/, "hq")).toHaveLength(1);
  },
);

story("a leaf can state its own flows, and no other node's", [STAR, SHOP], async (net) => {
  const { signal } = await impostor(net);
  const extent = { run: "made", queue: "sales", priority: 4, last: 9n };
  const body = { case: "statement", value: { extent, stamp: 1n } } as const;
  for (const path of [["s2"], ["s2", "s1"], ["s1"]]) signal({ path, to: "hq", body });
  await net.until(() => net.keys("hq", PREFIX.ledger).length > 0);
  expect(net.keys("hq", PREFIX.ledger)).toEqual([`${PREFIX.ledger}sales@hq/4/s1/made`]);
  expect(net.logged(/Refused the node s1. .* a signal of s2/, "hq")).not.toEqual([]);
});

story(
  "a leaf can change no record but its own, and gains nothing by that beyond its rights",
  [STAR, SHOP],
  async (net) => {
    await net.subscribe("prices@s2", "prices.eu");
    const before = await net.directory("hq");
    // Were hq to ask for the bindings that it claims to keep, it would give no credit until it had them.
    const { tell } = await impostor(net, { kept: { run: "made", counter: 1n } });
    const offers = ["topic:payroll.**", "service:stock", "user:alice", "list:books", "topic:prices.us"];
    const record = (name: string) => ({
      stamps: [{ node: name, version: 2n ** 50n }],
      added: [...offers.keys()],
    });
    tell({
      offers: offers.map((address) => ({ address, queue: address.startsWith("topic") ? "" : "loot" })),
      changes: ["s1", "s2", "hq"].map(record),
    });
    await net.until(async () => (await net.directory("s2")).includes("topic:prices.us s1"));
    for (const host of ["hq", "s2"])
      expect((await net.directory(host)).sort()).toEqual([...before, "topic:prices.us s1"].sort());
    expect(net.logged(/the directory record of (s2|hq)/, "hq")).toHaveLength(2);
    expect(net.logged(/s1 may not subscribe to payroll/, "hq")).toHaveLength(1);
  },
);

story(
  "with automatic routing, a leaf cannot declare itself a transit node",
  [STAR, { ...SHOP, routing: "auto" }],
  async (net) => {
    await giveFile(net, "s1", {
      ...SHOP,
      routing: "auto",
      nodes: { ...SHOP.nodes, s1: { queues: { p: { subscribe: "prices.eu" } } } },
    });
    await net.until(() => net.logged(/s1 says that it carries other nodes' messages/, "hq").length > 0);
    expect(await net.directory("hq")).not.toContain("topic:prices.eu s1");
  },
);

story(
  "what an honest leaf with a newer file may not yet send waits in its dead letters, and holds nothing up",
  [STAR, SHOP],
  async (net) => {
    await giveFile(net, "s1", { ...LAX, lists: { books: ["books@hq", "books@s2"] } });
    const [early, large] = [padded(300, 10), Buffer.alloc(1_500_000, 1)];
    net.network.cut("s1", "hq");
    await net.sendApart("s1", "payroll@hq", early, 10);
    await net.send("s1", "payroll@hq", [large]);
    await net.send("s1", "sales@hq", ["sale"]);
    await net.send("s1", "list:books", ["entry"]);
    net.network.heal("s1", "hq");
    await net.settle();
    expect([await net.waiting("sales@hq"), await net.waiting("books@hq")]).toEqual([["sale"], ["entry"]]);
    expect((await net.peek("dead-letters@s1"))[0]).toMatchObject({ reason: DENIED.code });
    expect(net.logged(/payroll@hq are going to dead-letters@s1: ACCESS_DENIED/, "s1")).toHaveLength(1);

    await retry(net, "s1");
    await net.settle();
    expect([(await net.queue("dead-letters@s1")).depth, (await net.queue("payroll@hq")).depth]).toEqual([
      302, 0,
    ]);

    await giveFile(net, "hq", { ...LAX, lists: { books: ["books@hq", "books@s2"] } });
    await retry(net, "s1");
    await net.settle();
    const { messages } = await net.drain("payroll@hq");
    expect(messages.slice(0, -1).map((message) => message.text())).toEqual(early);
    expect(messages).toHaveLength(301);
    expect([await net.waiting("books@hq"), await net.waiting("books@s2")]).toEqual([["entry"], ["entry"]]);
  },
);

story(
  "a rejection that is lost with its line, or with either node, costs no message and makes none",
  [STAR, SHOP],
  async (net) => {
    await giveFile(net, "s1", { ...LAX, lists: { books: ["books@hq", "books@s2"] } });
    const bodies = padded(24, 10);
    for (const [index, body] of bodies.entries()) {
      await net.send("s1", "list:books", [body]);
      await net.pass(index % 8 === 0 ? 0 : 2 * (index % 8));
      if (index < 16) await net.reboot(index < 8 ? "s1" : "hq");
      net.network.cut("s1", "hq");
      net.network.heal("s1", "hq");
      await net.settle();
    }
    expect([await net.waiting("books@hq"), await net.waiting("dead-letters@s1")]).toEqual([bodies, bodies]);
  },
);

story("a subscription takes effect when the right to it arrives", [STAR, SHOP], async (net) => {
  await giveFile(net, "s1", LAX);
  await net.subscribe("news@s1", "news.*");
  const publish = async () => (await (await net.client("hq")).publish("news.today", "x")).recipients;
  expect(await publish()).toBe(0);
  await giveFile(net, "hq", LAX);
  expect(await publish()).toBe(1);
});

story(
  "a leaf finds a live service again after an outage, though its word for the lapse is not taken",
  [STAR, LAX],
  async (net) => {
    (await net.client("s2")).reply("service:tax", () => "20%");
    await net.untilKnown("s1", "service:tax", "service:tax@s2 up");
    net.network.cut("s1", "hq");
    await net.untilKnown("s1", "service:tax");
    net.network.heal("s1", "hq");
    await net.untilKnown("s1", "service:tax", "service:tax@s2 up");
    expect((await (await net.client("s1")).request("service:tax", "?")).text()).toBe("20%");
    expect(net.logged(/Refused/)).toEqual([]);
  },
);

story("leaves follow a hub that was wiped, whatever its clock says", [STAR, LAX], async (net) => {
  for (const pattern of ["a", "b", "c"]) await net.subscribe("old@hq", pattern);
  net.site("hq").skewMs = -DAY;
  await net.restart("hq", () => net.site("hq").disk.wipe());
  await net.subscribe("new@hq", "d");
  expect(await subscriptionsAt(net, "s1")).toEqual(["topic:d hq"]);
});

story(
  "what a leaf holds for a service that has left it waits a minute, and then for an operator",
  [STAR, LAX],
  async (net) => {
    const [here, there] = [await net.client("s1"), await net.client("s2")];
    const serve = async (mq: typeof here) => {
      const served: string[] = [];
      mq.consume("service:tax", (message) => void served.push(message.text()));
      return served;
    };
    const leaving = here.consume("service:tax", () => {});
    await net.untilKnown("hq", "service:tax", "service:tax@s1 up");
    await net.send("hq", "service:tax", ["bill"], { delay: "5s" });
    await net.settle();
    await leaving.stop();
    const elsewhere = await serve(there);
    await net.until(async () => (await net.queue("dead-letters@s1")).depth === 1, 2 * MINUTE);
    const back = await serve(here);
    await retry(net, "s1");
    await net.until(() => back.length > 0, MINUTE);
    expect([back, elsewhere]).toEqual([["bill"], []]);
  },
);

for (const routing of ["static", "auto"])
  for (const far of ["hq", "s2"])
    story(
      `with ${routing} routing, a leaf follows ${far} when that is wiped with the hubs between them, whatever its clock says`,
      ["s1 - r1 - hq - s2", { routing, nodes: LEAVES, access: LAX.access }],
      async (net) => {
        for (const pattern of ["a", "b", "c"]) await net.subscribe(`old@${far}`, pattern);
        expect(await subscriptionsAt(net, "s1")).toHaveLength(3);
        net.site(far).skewMs = -DAY;
        await net.restart("r1", () =>
          net.restart("hq", () =>
            net.restart("s2", () => {
              for (const node of ["r1", "hq", "s2"]) net.site(node).disk.wipe();
            }),
          ),
        );
        await net.until(async () => (await subscriptionsAt(net, "s1")).length === 0, MINUTE);
      },
    );

for (const fate of ["wiped", "restored"])
  for (const transit of [false, true])
    story(
      `with their own files, a leaf follows a wiped leaf through a hub that was ${fate}, whose file says transit: ${transit} of it`,
      ["s1 - r1 - r2 - hq - s2", { routing: "auto", nodes: LEAVES, access: LAX.access }],
      async (net) => {
        await net.subscribe("old@s2", "a");
        const backup = net.site("r1").disk.snapshot();
        for (const pattern of ["b", "c", "d"]) await net.subscribe("old@s2", pattern);
        expect(await subscriptionsAt(net, "s1")).toHaveLength(4);
        for (const site of net.sites) {
          await site.stop();
          site.topology = ownFile(net.topology, site.node);
          if (site.node !== "s1") site.disk.wipe();
        }
        const { disk, topology } = net.site("r1");
        topology.nodes.get("s1").transit = transit;
        if (fate === "restored") disk.restore(backup);
        // Each hub hears of s2 from the one before it, or has to wait for it.
        for (const site of net.sites) {
          await site.start();
          await net.pass(MINUTE);
        }
        await net.until(async () => (await subscriptionsAt(net, "s1")).length === 0, MINUTE);
      },
    );
