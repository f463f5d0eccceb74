import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { KiB, MiB } from "../../../src/model/units.js";
import { atMost, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { startSites } from "../hopmq.js";
import { peakMemory } from "../server.js";
import { Traffic } from "../traffic.js";

const STORES = 300;

/** A hub with a million messages for stores that are all away is killed, and killed again as it starts. */
export const hub: Section = async (stage) => {
  const range = `store-{1..${STORES}}`;
  const { sites } = await startSites(stage, ["hub"], {
    nodes: { [range]: {} },
    links: [{ from: range, to: "hub" }],
  });
  const [site] = sites;
  const { server } = site;
  const each = stage.scaled(Math.ceil(1_000_000 / STORES));
  const addresses = Array.from({ length: STORES }, (_, index) => `prices@store-${index + 1}`);

  let restartMs = NaN;
  const [memory = NaN] = await peakMemory([server], async () => {
    const client = await site.connect();
    // Taking the stores in turn makes the smallest bundles, and so the most entries.
    let turn = 0;
    const send = (body: Buffer, confirmed: () => void) =>
      void client.send(addresses[turn++ % STORES]!, body).then(confirmed);
    await new Traffic(KiB).send(send, each * STORES);
    await client.close();

    await server.stop("SIGKILL");
    const startMs = await timed(() => server.start());
    await server.stop("SIGKILL");
    // The store is opened last, so that is where this kill should fall.
    await Promise.all([server.start(), sleep(0.8 * startMs).then(() => server.stop("SIGKILL"))]);
    const againMs = await timed(async () => {
      await server.start();
      await (await site.connect()).send("notes", "The hub is back.");
    });
    restartMs = Math.max(startMs, againMs);
  });

  const queues = await site.ask<{ kind: string; depth: number }[]>("queue list");
  const depths = queues.filter(({ kind }) => kind === "transmit").map(({ depth }) => depth);
  assert.deepEqual(
    depths,
    addresses.map(() => each),
    "The transmit queues have the wrong depths.",
  );
  return [
    {
      measure: `A million for ${STORES} sites: peak memory`,
      values: [memory],
      unit: "bytes",
      target: atMost(200 * MiB),
    },
    {
      measure: `A million for ${STORES} sites: from restart to a confirmed send`,
      values: [restartMs],
      unit: "milliseconds",
      target: atMost(2000),
    },
  ];
};
