import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { GiB, MiB } from "../../../src/model/units.js";
import { Run, until } from "../../../test/support/processes.js";
import { atMost, percentile, perSecond, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import type { Site } from "../hopmq.js";
import { memoryOf, peakMemory } from "../server.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

/** Just large enough to go in chunks. */
const QUICK_BYTES = 17 * MiB;
const CUTS = 10;
const PATIENCE_MS = 300_000;

/** A gigabyte over the chain, from `send --file` to `receive --out`, with small messages of priority 9 beside it. */
export const large: Section = async (stage) => {
  const bytes = stage.quick ? QUICK_BYTES : GiB;
  const { sites } = await startSites(stage, ["mq1", "mq2", "mq3"]);
  const [first, , last] = sites;
  const small = new Traffic(100);
  await consume(last, "alarms", small.check);
  const sendSmall = await senderTo(first, "alarms@mq3", { priority: 9 });
  await small.carry(sendSmall, 1);

  const transfer = await beginTransfer(stage, bytes, first, last, "mq3");
  const times: number[] = [];
  const probe = async (): Promise<void> => {
    for (; transfer.receiver.status === undefined; await sleep(10))
      times.push(await small.carry(sendSmall, 1));
  };
  const commands = [transfer.sender, transfer.receiver].map((run) => ({
    get memoryBytes() {
      return run.child.exitCode === null ? memoryOf(run.child.pid) : 0;
    },
  }));
  let elapsedMs = 0;
  const peaks = await peakMemory([...sites.map(({ server }) => server), ...commands], async () => {
    elapsedMs = await timed(probe);
  });
  await transfer.check();

  const memory = (who: string, values: number[]) =>
    ({
      measure: `1 GiB: most memory of ${who}`,
      values: [Math.max(...values)],
      unit: "bytes",
      target: atMost(250 * MiB),
    }) as const;
  return [
    { measure: "1 GiB: from file to file", values: [perSecond(bytes, elapsedMs)], unit: "bytesPerSecond" },
    memory("a node", peaks.slice(0, sites.length)),
    memory("a client", peaks.slice(sites.length)),
    {
      measure: "1 GiB: priority 9 beside it, p99",
      values: [percentile(times, 0.99)],
      unit: "milliseconds",
      target: atMost(50),
    },
  ];
};

/** 200 MB over two links, each of which is cut every 20 MB. Each node is killed once on the way. */
export const largeWithCuts: Section = async (stage) => {
  const bytes = stage.quick ? QUICK_BYTES : 200_000_000;
  const { sites, proxies } = await startSites(stage, ["hq", "r1", "s1"], {
    shape: { bytesPerSecond: 20_000_000 },
  });
  const [hq, r1, s1] = sites;
  const transfer = await beginTransfer(stage, bytes, hq, s1, "s1");
  const cuts = stage.quick ? 2 : CUTS;
  const victims = stage.quick ? [[r1], []] : [[hq, r1], [s1]];
  for (const [index, proxy] of proxies.entries()) {
    for (let cut = 1; cut < cuts; cut++) {
      await until(() => proxy.bytes.up >= (bytes * cut) / cuts, PATIENCE_MS);
      await proxy.cut();
      const victim = cut % 3 === 1 ? victims[index]?.shift() : undefined;
      await victim?.server.stop("SIGKILL");
      await victim?.server.start();
      assert.equal(await s1.depth("files"), 0, "Part of a message was in its queue.");
      await proxy.heal();
    }
  }
  await transfer.check();
  const carried = proxies.map((proxy) => proxy.bytes.up + proxy.bytes.down);
  return [
    {
      measure: "200 MB with cuts and crashes: most bytes on a link, a byte of body",
      values: [Math.max(...carried) / bytes],
      unit: "times",
      target: atMost(1.1),
    },
  ];
};

/** `check` waits for the end, and throws unless exactly that file has arrived. */
async function beginTransfer(stage: Stage, bytes: number, from: Site, to: Site, node: string) {
  const directory = stage.directory();
  const [file, inbox] = [join(directory, "file"), join(directory, "inbox")];
  await writeFile(file, noise(bytes), { flush: true });
  const receiver = new Run(["-n", to.address, "receive", "files", "--out", inbox]);
  const sender = new Run(["-n", from.address, "send", `files@${node}`, "--file", file]);
  for (const run of [sender, receiver]) stage.onClear(() => run.signal("SIGKILL"));
  void sender.ended.then(({ status, stderr }) => assert.equal(status, 0, stderr));
  const check = async (): Promise<void> => {
    const { status, stderr } = await receiver.ended;
    assert.equal(status, 0, stderr);
    const hashes = await Promise.all((await readdir(inbox)).map((name) => hashOf(join(inbox, name))));
    assert.deepEqual(hashes, [await hashOf(file)], "What arrived is not what was sent.");
  };
  return { sender, receiver, check };
}

function* noise(bytes: number): Generator<Buffer> {
  for (let left = bytes; left > 0; left -= MiB) yield randomBytes(Math.min(left, MiB));
}

async function hashOf(file: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(file, { highWaterMark: MiB }), hash);
  return hash.digest("hex");
}
