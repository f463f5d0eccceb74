import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { readEntry } from "../../src/queues/entry.js";
import { blockKey, PREFIX } from "../../src/store/keys.js";
import type { Contents } from "../../src/store/memory-disk.js";
import { SECOND, story } from "./story.js";
import type { Settings, Story } from "./story.js";

const NETWORK: [string, Settings] = [
  "s1 - r1 - hq",
  { nodes: { r1: { queues: { jobs: { max_depth: 1, when_full: "dead-letter" } } } } },
];

const BODIES = ["job", "dead", "passing", "own"];

/** Leaves a record of every kind at r1. */
async function fill(net: Story): Promise<void> {
  net.network.cut("r1", "hq");
  await net.send("r1", "sales@hq", ["purged"]);
  await net.ask("r1", AdminService.method.purgeQueue, { queue: "to_hq" });
  await net.send("s1", "jobs@r1", ["job", "dead"]);
  await net.send("s1", "sales@hq", ["passing"]);
  await net.pass(SECOND);
  await net.send("r1", "sales@hq", ["own"]);
  await net.ask("r1", AdminService.method.setLinkPaused, { peer: "hq", paused: true });
  for (const site of net.sites) await site.stop();
  net.network.heal("r1", "hq");
}

/** How many messages cannot be had without this record. */
function dependentsOf(contents: Contents, harmed: string): number {
  const entries = [...contents].filter(([key]) => key.startsWith(PREFIX.entry));
  return entries.reduce((sum, [key, value]) => {
    const entry = readEntry(key, value)!;
    return sum + (key === harmed || blockKey(entry.block) === harmed ? entry.offsets.size : 0);
  }, 0);
}

for (const harm of ["corrupt", "drop"] as const) {
  story(
    `whichever record is ${harm === "drop" ? "missing" : "damaged"}, only its own messages are lost, and that is named`,
    NETWORK,
    async (net) => {
      await fill(net);
      const backups = net.sites.map(({ disk }) => disk.snapshot());
      const keys = net.keys("r1", "");
      for (const prefix of Object.values(PREFIX)) expect(net.keys("r1", prefix), prefix).not.toEqual([]);

      for (const key of keys) {
        const lost = dependentsOf(net.site("r1").disk.contents, key);
        net.lines.length = 0;
        net.site("r1").disk[harm](key);
        for (const site of net.sites) await site.start();
        await net.ask("r1", AdminService.method.setLinkPaused, { peer: "hq", paused: false });
        const inboxes = [
          await net.consume("jobs@r1"),
          await net.consume("dead-letters@r1"),
          await net.consume("sales@hq"),
        ];
        await net.send("s1", "sales@hq", ["later"]);
        await net.pass(3 * SECOND);

        const texts = new Set(inboxes.flatMap(({ texts }) => texts));
        expect([...BODIES, "later"], key).toEqual(expect.arrayContaining([...texts]));
        expect(texts.size, key).toBe(BODIES.length + 1 - lost);
        expect(net.logged(/INTERNAL|PROTOCOL_ERROR/), key).toEqual([]);
        if (lost > 0) expect(net.logged(/STORE_DAMAGED/), key).not.toEqual([]);
        await net.closeClients();
        for (const site of net.sites) await site.stop();
        for (const [index, { disk }] of net.sites.entries()) disk.restore(backups[index]!);
      }
    },
  );
}
