import { Readable } from "node:stream";
import { expect } from "vitest";
import { openClient } from "../../src/client/client.js";
import type { Client, ConnectOptions, Message } from "../../src/client/index.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { CleaningService } from "../../src/gen/hopmq/v1/cleaning_pb.js";
import { KiB, MiB } from "../../src/model/units.js";
import { surveyStore } from "../../src/queues/survey.js";
import { PREFIX } from "../../src/store/keys.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { isChunk } from "../simulation/audits/health.js";
import { bodyOf } from "../simulation/bodies.js";
import { MINUTE, padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const CHAIN = "mq1 - mq2 - mq3";
const CHUNK_BYTES = 16 * KiB;
const BODY = bodyOf(1, 2_000_000);
const CHUNKS = Math.ceil(BODY.length / CHUNK_BYTES);
/** A line that takes ten seconds over BODY. */
const SLOW = { rate: "200KB/s" };
const SLOW_CHAIN = { links: { "mq1 - mq2": SLOW, "mq2 - mq3": SLOW } };

/** A client for which far smaller messages than usual are large. */
function connect(
  net: Story,
  host: string,
  options: ConnectOptions = { timeout: Infinity },
  aboveBytes = 64 * KiB,
): Promise<Client> {
  const { applications, endpoint } = net.site(host);
  const chunking = { aboveBytes, chunkBytes: CHUNK_BYTES };
  const world = { network: net.network.host(applications), clock: net.clock, random: net.random, chunking };
  return openClient(world, [endpoint], options);
}

function chunksAt(net: Story, host: string): string[] {
  return net.keys(host, PREFIX.block).filter(isChunk);
}

function untilChunks(net: Story, host: string, count: number): Promise<void> {
  return net.until(() => chunksAt(net, host).length >= count);
}

function untilClean(net: Story, limitMs = 10 * SECOND): Promise<void> {
  const isClean = (host: string) => chunksAt(net, host).length + net.keys(host, PREFIX.staged).length === 0;
  return net.until(() => net.sites.every(({ host }) => isClean(host)), limitMs);
}

async function next(net: Story, address: string): Promise<Message> {
  const client = await net.client(address.split("@")[1] ?? "");
  const { value } = await client.receive(address, { limit: 1 }).next();
  if (!value) throw new Error(`Nothing came to ${address}.`);
  return value;
}

async function read(message: Message): Promise<Buffer> {
  return Buffer.concat(await message.stream().toArray());
}

/** Takes the next message, which has to be `body`. */
async function take(net: Story, address: string, body = BODY): Promise<Message> {
  const message = await next(net, address);
  expect((await read(message)).equals(body)).toBe(true);
  await message.ack();
  return message;
}

/** BODY as a stream that can be read once, and that does `meanwhile` half way. */
async function* interrupted(meanwhile: () => Promise<unknown>): AsyncGenerator<Buffer> {
  yield BODY.subarray(0, 1_000_000);
  await meanwhile();
  yield BODY.subarray(1_000_000);
}

story("a body over 16 MiB is one message, and is read only as a stream", CHAIN, async (net) => {
  const body = bodyOf(1, 16 * MiB + 1);
  const { id } = await (await net.client("mq1")).send("q@mq3", new Blob([body]), { type: "scan" });
  await net.settle();
  expect((await net.queue("q@mq3")).summary).toMatchObject({ depth: 1n, bytes: BigInt(body.length) });
  expect((await net.peek("q@mq3"))[0]?.toJSON()).toMatchObject({ id, size: body.length });

  const message = await take(net, "q@mq3", body);
  expect(message).toMatchObject({ id, type: "scan", large: true, size: body.length });
  for (const use of [() => message.body, () => message.text(), () => message.json()])
    expect(use).toThrow(/is 16(\.0)? MiB.*Read it with stream\(\)/);
  await untilClean(net);
  await expect(read(message)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

story("a short stream is an ordinary message, and close() waits for it", CHAIN, async (net) => {
  const client = await connect(net, "mq1");
  const sends = [Readable.from(["two ", Buffer.from("teas")]), Readable.from([]), BODY].map((body, index) =>
    client.send(`q${index}@mq1`, body),
  );
  await client.close();
  await Promise.all(sends);
  expect([await net.waiting("q0@mq1"), await net.waiting("q1@mq1")]).toEqual([["two teas"], [""]]);
  await take(net, "q2@mq1");
});

story(
  "F1: cuts and restarts cost each link little, and nobody sees part of a body",
  [CHAIN, SLOW_CHAIN],
  async (net) => {
    await (await connect(net, "mq1")).send("q@mq3", BODY);
    for (const [from, to] of [
      ["mq1", "mq2"],
      ["mq2", "mq3"],
    ] as const) {
      let bytes = 0n;
      const count = async () => void (bytes += (await net.link(to, from)).bytesReceived ?? 0n);
      const before = (await net.link(to, from)).bytesReceived ?? 0n;
      for (let tenth = 1; tenth < 10; tenth++) {
        await untilChunks(net, to, (tenth * CHUNKS) / 10);
        expect(await net.queueNames("mq3")).not.toContain("q@mq3");
        if (tenth === 6) await count();
        if (tenth % 3 === 0 && tenth < 9) await net.reboot(tenth === 3 ? from : to);
        net.network.cut(from, to);
        await net.pass(SECOND);
        net.network.heal(from, to);
      }
      await untilChunks(net, to, CHUNKS);
      await count();
      expect(Number(bytes - before)).toBeLessThan(1.1 * BODY.length);
    }
    await take(net, "q@mq3");
    await untilClean(net);
  },
);

story(
  "other lanes and higher priorities pass between its chunks, and its own lane keeps its order",
  [CHAIN, SLOW_CHAIN],
  async (net) => {
    await (await connect(net, "mq1")).send("q@mq2", BODY);
    await net.send("mq1", "q@mq2", ["behind"]);
    await untilChunks(net, "mq2", 10);
    await net.send("mq1", "other@mq2", ["beside"]);
    await net.send("mq1", "q@mq2", ["urgent"], { priority: 9 });
    await net.pass(SECOND);
    expect([await net.waiting("other@mq2"), await net.waiting("q@mq2")]).toEqual([["beside"], ["urgent"]]);
    await net.settle();
    expect((await net.peek("q@mq2")).map(({ size }) => size)).toEqual([6, BODY.length, 6]);
  },
);

story(
  "a fan-out crosses each link once and is stored once, until its last queue is done",
  "hq - r1, r1 - s1, r1 - s2",
  async (net) => {
    for (const queue of ["a@s1", "b@s1", "a@s2"]) await net.subscribe(queue, "maps");
    await net.subscribe("typed@s2", "maps", { where: "type == 'eu'" });
    await net.subscribe("nosy@s2", "maps", { where: "has(body.total)" });
    await (await connect(net, "hq")).publish("maps", BODY, { type: "eu" });
    await net.settle();
    expect(Number((await net.link("r1", "hq")).bytesReceived)).toBeLessThan(1.05 * BODY.length);
    await take(net, "a@s1");
    await net.reboot("s1");
    expect([chunksAt(net, "s1").length, chunksAt(net, "s2").length]).toEqual([CHUNKS, CHUNKS]);
    for (const queue of ["b@s1", "a@s2", "typed@s2"]) await take(net, queue);
    expect(await take(net, "dead-letters@s2")).toMatchObject({ reason: "TOO_LARGE" });
    await untilClean(net);
  },
);

story("a stream carries on through a crash of its node, and is not doubled", CHAIN, async (net) => {
  const client = await connect(net, "mq1");
  const sending = client.send(
    "q@mq1",
    interrupted(() => net.reboot("mq1")),
  );
  await net.until(() => net.keys("mq1", PREFIX.entry).length > 0);
  await net.reboot("mq1");
  const { id } = await sending;
  expect((await net.peek("q@mq1")).map((message) => message.id)).toEqual([id]);
  await take(net, "q@mq1");
  await untilClean(net);
});

story("a stream whose beginning is gone fails, and says that it cannot be read again", CHAIN, async (net) => {
  const client = await connect(net, "mq1");
  const wipe = () => net.restart("mq1", () => net.site("mq1").disk.restore(new Map()));
  await expect(client.send("q@mq1", interrupted(wipe))).rejects.toThrow(/not sent.*cannot be read twice/);
  await untilClean(net);
});

story(
  "an upload is swept at once if its stream fails, and in time if its client vanishes",
  CHAIN,
  async (net) => {
    const client = await connect(net, "mq1", { timeout: "5s" });
    const broken = interrupted(() => Promise.reject(new Error("bad sector")));
    await expect(client.send("q@mq3", broken)).rejects.toThrow(/could not be read: bad sector/);
    await untilClean(net);

    const vanish = async () => net.network.cut("mq1", net.site("mq1").applications);
    await expect(client.send("q@mq3", interrupted(vanish))).rejects.toMatchObject({ code: "UNREACHABLE" });
    await net.restart("mq1");
    expect(chunksAt(net, "mq1")).not.toEqual([]);
    await untilClean(net, 12 * MINUTE);
  },
);

story(
  "the origin refuses what is too large, or has no room, and keeps none of it",
  [CHAIN, { nodes: { mq1: { max_message: "1MB" }, mq2: { max_disk: "3MB" } } }],
  async (net) => {
    const [first, second] = [await connect(net, "mq1"), await connect(net, "mq2")];
    await second.send("q@mq2", BODY);
    for (const body of [() => BODY, () => Readable.from([BODY])]) {
      await expect(first.send("q@mq3", body())).rejects.toMatchObject({ code: "TOO_LARGE" });
      await expect(second.send("q@mq2", body())).rejects.toMatchObject({ code: "DISK_FULL" });
    }
    await take(net, "q@mq2");
    await expect(second.send("q@mq9", BODY)).rejects.toMatchObject({ code: "UNKNOWN_NODE" });
    await untilClean(net);
  },
);

for (const [limit, keeper] of [
  ["max_message", "mq3"],
  ["max_disk", "mq2"],
] as const) {
  const strict = { [limit]: "1MB", queues: { q: { order: "strict" } } };
  story(
    `H2: one that is beyond the destination's ${limit} is dead-lettered once, whole`,
    [CHAIN, { nodes: { mq3: strict } }],
    async (net) => {
      const client = await connect(net, "mq1");
      for (const body of ["before", BODY, "after"]) await client.send("q@mq3", body);
      await net.settle();
      expect(await net.waiting("q@mq3")).toEqual(["before", "after"]);
      expect((await net.queue(`dead-letters@${keeper}`)).depth).toBe(1);
      expect(await take(net, `dead-letters@${keeper}`)).toMatchObject({ reason: "TOO_LARGE" });
      await untilClean(net);
    },
  );
}

story(
  "one that a tiny max_disk can never hold does not wait for room",
  [CHAIN, { nodes: { mq2: { max_disk: "42KiB" } } }],
  async (net) => {
    const client = await connect(net, "mq1", undefined, KiB);
    await client.send("q@mq2", bodyOf(1, 45 * KiB));
    await net.settle();
    expect(await net.peek("dead-letters@mq1")).toMatchObject([{ reason: "TOO_LARGE" }]);
  },
);

story(
  "one that expires or is purged half way is counted once, and its beginning is deleted",
  [CHAIN, SLOW_CHAIN],
  async (net) => {
    const client = await connect(net, "mq1");
    await client.send("q@mq3", BODY, { ttl: "15s" });
    await untilChunks(net, "mq3", 10);
    await untilClean(net);
    await client.send("q@mq3", BODY);
    await untilChunks(net, "mq2", 10);
    await net.ask("mq1", AdminService.method.purgeQueue, { queue: "to_mq2" });
    await untilClean(net);
    await net.settle();
    expect(await net.queue("q@mq3")).toMatchObject({ depth: 0, voided: { expired: 1n, purged: 1n } });
  },
);

story(
  "a beginning is kept for a neighbour that is away, until it is back without it",
  [CHAIN, SLOW_CHAIN],
  async (net) => {
    await (await connect(net, "mq1")).send("q@mq2", BODY);
    await untilChunks(net, "mq2", 10);
    await net.site("mq1").stop();
    await net.pass(30 * MINUTE);
    expect(chunksAt(net, "mq2")).not.toEqual([]);
    net.site("mq1").disk.restore(new Map());
    await net.site("mq1").start();
    await untilClean(net, 12 * MINUTE);
  },
);

story(
  "it waits for room without holding up anything else",
  [CHAIN, { nodes: { mq2: { max_disk: "3MB" } } }],
  async (net) => {
    const client = await connect(net, "mq1");
    for (const body of [BODY, BODY]) await client.send("q@mq2", body);
    await net.send("mq1", "other@mq3", ["past"]);
    await net.pass(MINUTE);
    expect([chunksAt(net, "mq2").length, await net.waiting("other@mq3")]).toEqual([CHUNKS, ["past"]]);
    expect(net.logged(/waits at mq1 until mq2 has room/)).toHaveLength(1);
    await take(net, "q@mq2");
    await take(net, "q@mq2");
    await untilClean(net);
  },
);

story(
  "what is behind it goes on when it expires while waiting for room",
  [CHAIN, { nodes: { mq2: { max_disk: "3MB" } } }],
  async (net) => {
    const client = await connect(net, "mq1");
    await client.send("full@mq2", BODY);
    await untilChunks(net, "mq2", CHUNKS);
    await client.send("q@mq3", BODY, { ttl: "30s" });
    await client.send("q@mq3", "behind");
    await net.pass(MINUTE);
    expect(await net.waiting("q@mq3")).toEqual(["behind"]);
  },
);

story(
  "two nodes that have no room for each other's messages exchange them",
  ["mq1 - mq2", { nodes: { mq1: { max_disk: "3MB" }, mq2: { max_disk: "3MB" } } }],
  async (net) => {
    net.network.cut("mq1", "mq2");
    await (await connect(net, "mq1")).send("q@mq2", BODY);
    await (await connect(net, "mq2")).send("q@mq1", BODY);
    net.network.heal("mq1", "mq2");
    await net.settle();
    for (const queue of ["q@mq1", "q@mq2"]) await take(net, queue);
    await untilClean(net);
  },
);

story(
  "it follows a change of route half way, and arrives once",
  ["hq - r1, r1 - s1, hq - r2, r2 - s1", { links: { "hq - r1": { ...SLOW, failover_after: "5s" } } }],
  async (net) => {
    await (await connect(net, "hq")).send("q@s1", BODY);
    await untilChunks(net, "r1", 10);
    net.network.cut("hq", "r1");
    expect((await take(net, "q@s1")).path).toEqual(["hq", "r2", "s1"]);
    net.network.heal("hq", "r1");
    await untilClean(net, 12 * MINUTE);
    expect((await net.queue("q@s1")).depth).toBe(0);
  },
);

story("it waits for a name, and is passed on with its body", CHAIN, async (net) => {
  await (await connect(net, "mq1")).send("user:alice", BODY);
  await net.reboot("mq1");
  await (await net.client("mq3")).bind("user:alice", "inbox");
  await take(net, "inbox@mq3");
  await untilClean(net);
});

story(
  "with keep: latest, the one that has set out arrives, and so does the last",
  ["mq1 - mq2", { links: { "mq1 - mq2": SLOW }, topics: { maps: { keep: "latest" } } }],
  async (net) => {
    await net.subscribe("q@mq2", "maps");
    const client = await connect(net, "mq1");
    for (const serial of [1, 2, 4]) {
      await client.publish("maps", bodyOf(serial, BODY.length));
      await untilChunks(net, "mq2", 10);
    }
    for (const serial of [1, 4]) await take(net, "q@mq2", bodyOf(serial, BODY.length));
    await untilClean(net);
  },
);

story("a stream that is cut short fails, and the message comes again whole", CHAIN, async (net) => {
  await (await connect(net, "mq1")).send("q@mq1", BODY);
  const stream = (await next(net, "q@mq1")).stream()[Symbol.asyncIterator]();
  await stream.next();
  await net.reboot("mq1");
  await expect(Readable.from(stream).toArray()).rejects.toMatchObject({ code: "UNREACHABLE" });
  const { value: again } = await (await connect(net, "mq1")).receive("q").next();
  expect(again && [again.redelivered, (await read(again)).equals(BODY)]).toEqual([true, true]);
});

story(
  "a damaged chunk is never handed over or passed on, and a check of the store names it",
  CHAIN,
  async (net) => {
    const { disk } = net.site("mq1");
    net.network.cut("mq1", "mq2");
    const { id } = await (await connect(net, "mq1")).send("a@mq1,b@mq2", BODY);
    await net.restart("mq1", () =>
      disk.restore(
        new Map(disk.contents).set(chunksAt(net, "mq1")[50] ?? "", BODY.subarray(0, CHUNK_BYTES + 4)),
      ),
    );
    const copy = new MemoryDisk(net.clock);
    copy.restore(disk.snapshot());
    const { damage } = await surveyStore(await copy.open(), { blocks: true });
    expect(damage).toEqual([`The body of message ${id} for a@mq1,b@mq2 is damaged.`]);

    const message = await next(net, "a@mq1");
    await expect(read(message)).rejects.toMatchObject({ code: "STORE_DAMAGED" });
    await message.ack();
    net.network.heal("mq1", "mq2");
    await net.settle();
    expect((await net.undelivered("mq2")).lost).toBe(1n);
    await untilClean(net);
  },
);

story(
  "a repair keeps whole bodies, and deletes those that were coming in",
  [CHAIN, SLOW_CHAIN],
  async (net) => {
    const client = await connect(net, "mq1");
    for (const body of [BODY, BODY]) await client.send("q@mq2", body);
    await untilChunks(net, "mq2", CHUNKS + 10);
    const { disk } = net.site("mq2");
    await net.restart("mq2", () =>
      disk.restore(new Map(disk.contents).set("m/totals", Buffer.from("rubbish"))),
    );
    expect(net.logged(/STORE_DAMAGED/, "mq2")).not.toEqual([]);
    await take(net, "q@mq2");
    await take(net, "q@mq2");
    await untilClean(net);
  },
);

story("it is retried, dead-lettered and moved with its body, which is never copied", CHAIN, async (net) => {
  const { moveMessages } = CleaningService.method;
  await (await connect(net, "mq1")).send("q@mq1", BODY);
  const chunks = chunksAt(net, "mq1");
  await (await next(net, "q@mq1")).retry({ delay: "1m" });
  await net.reboot("mq1");
  await (await next(net, "q@mq1")).deadLetter("no scanner");
  await net.ask("mq1", moveMessages, { queue: "dead-letters" });
  expect(chunksAt(net, "mq1")).toEqual(chunks);
  await net.ask("mq1", moveMessages, { queue: "q", to: "q@mq3" });
  await take(net, "q@mq3");
  await untilClean(net);
});

story("a slow reader keeps its lease", CHAIN, async (net) => {
  await (await connect(net, "mq1")).send("q@mq1", BODY);
  const message = await next(net, "q@mq1");
  for await (const chunk of message.stream()) await net.pass((SECOND * chunk.length) / CHUNK_BYTES);
  await message.ack();
  await untilClean(net);
});

story(
  "a watch and a requester can read a large body, though they acknowledge nothing",
  CHAIN,
  async (net) => {
    const client = await connect(net, "mq1");
    const watch = client.watch("maps");
    await watch.ready;
    await client.publish("maps", BODY);
    for await (const message of watch) {
      await net.pass(SECOND);
      expect((await read(message)).equals(BODY)).toBe(true);
      break;
    }
    await (await connect(net, "mq3")).reply("echo", (request) => request.stream()).ready;
    const reply = await client.request("echo@mq3", BODY);
    await net.pass(SECOND);
    expect((await read(reply)).equals(BODY)).toBe(true);
    await untilClean(net);
    await client.request("echo@mq3", BODY);
    await untilClean(net, MINUTE);
  },
);

story(
  "a lane that drops its oldest lets the one that has set out finish",
  ["mq1 - mq2", { links: { "mq1 - mq2": { ...SLOW, max_lane_bytes: "1MB", when_full: "drop-oldest" } } }],
  async (net) => {
    const client = await connect(net, "mq1");
    for (const serial of [1, 2, 4, 5]) {
      await client.send("q@mq2", bodyOf(serial, BODY.length));
      await untilChunks(net, "mq2", 10);
    }
    for (const serial of [1, 5]) await take(net, "q@mq2", bodyOf(serial, BODY.length));
    expect((await net.queue("q@mq2")).voided).toEqual({ dropped: 2n });
    await untilClean(net);
  },
);

story(
  "a part whose source has gone gives way when the node is full",
  [CHAIN, { ...SLOW_CHAIN, nodes: { mq2: { max_disk: "3MB" } } }],
  async (net) => {
    await (await connect(net, "mq1")).send("q@mq2", BODY);
    await untilChunks(net, "mq2", CHUNKS - 20);
    await net.site("mq1").stop();
    await net.sendUntilRefused("mq2", "q@mq2", padded(40, 50_000));
    await net.until(() => chunksAt(net, "mq2").length === 0, 2 * MINUTE);
    await net.send("mq2", "q@mq2", padded(10, 50_000));
  },
);

story(
  "a large message is not sent again while it is slow, and is once its only holder is destroyed",
  [CHAIN, { ...SLOW_CHAIN, nodes: { mq3: { queues: { files: { keep_at_origin: "0s" } } } } }],
  async (net) => {
    await (await connect(net, "mq1")).send("files@mq3", BODY);
    await untilChunks(net, "mq3", CHUNKS - 10);
    expect(net.logged(/Sending again|MESSAGES_LOST/)).toEqual([]);
    net.site("mq2").crash({ silently: false, landed: true });
    net.site("mq2").disk.restore(new Map());
    await net.site("mq2").start();
    const { value: message } = await (await connect(net, "mq3")).receive("files").next();
    expect(Buffer.concat(await message!.stream().toArray()).equals(BODY)).toBe(true);
    await net.until(() => chunksAt(net, "mq1").length === 0, 2 * MINUTE);
  },
);
