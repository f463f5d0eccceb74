import type { Estate } from "./estate.js";
import { HQ } from "./layout.js";
import type { Store } from "./layout.js";
import type { Trade } from "./trade.js";

/** One fault, from its cause to its repair. */
export interface Blow {
  readonly story: string;
  readonly strike: (estate: Estate, trade: Trade) => Promise<void>;
}

/** How many messages a disaster finds in its way, at the least. */
const BACKLOG = 20;

export function kill(node: string): Blow {
  return {
    story: `kill -9 of ${node}`,
    async strike(estate) {
      await estate.kill(node);
      await estate.start(node);
    },
  };
}

/** It lasts until the routes go round the line. */
export function breakLine(from: string, to: string, how: "cut" | "both" | "up" | "down"): Blow {
  const fault = { cut: "a cut", both: "silence", up: "silence upwards", down: "silence downwards" }[how];
  return {
    story: `${fault} between ${from} and ${to}`,
    async strike(estate) {
      const line = estate.line(from, to);
      if (how === "cut") await line.cut();
      else line.blackhole(how);
      await estate.until(`the link from ${from} to ${to} to fail over`, async () => {
        const link = await estate.link(from, to);
        return link?.state === "down" && link.failedOver;
      });
      await line.heal();
    },
  };
}

/** All that the store had sent has arrived before it is cut off, so the drill knows exactly what its disk alone holds. */
export function wipe(store: Store): Blow {
  const { name } = store;
  return {
    story: `${name} is cut off, goes on selling, and is wiped`,
    async strike(estate, trade) {
      const own = [...trade.books].filter(([book]) => book.origin === name);
      for (const [book, sender] of own) {
        await sender.stop();
        await estate.until(`${name} to get its messages to ${book.address}`, () =>
          book.arrived.has(book.ids.length - 1),
        );
      }
      await whileCutOff(estate, store, async () => {
        for (const [book, sender] of own)
          for (const number of await sender.burst(BACKLOG)) book.wiped.add(number);
        await estate.destroy(name);
        await estate.start(name);
        for (const book of trade.books.keys()) if (book.node === name) book.startAfresh();
      });
      for (const [, sender] of own) sender.start();
    },
  };
}

/** Paused links make the store's region collect messages in both directions. Then its disk is gone. */
export function destroyRegion({ name, region }: Store, then: "rebuilt" | "restored"): Blow {
  const remedy = then === "rebuilt" ? "rebuilt on an empty disk" : "restored from an earlier backup";
  return {
    story: `${region} is destroyed with messages on it, and ${remedy}`,
    async strike(estate, trade) {
      for (const peer of [name, HQ]) {
        await estate.hopmq(`-n ${region} link pause ${peer}`);
        await untilBacklog(estate, region, peer);
      }
      if (then === "restored") {
        await estate.hopmq(`-n ${region} backup ${region}.backup --yes`);
        await untilBacklog(estate, region, HQ);
      }
      await estate.destroy(region);
      const { links } = estate.sites.topology;
      for (const book of trade.books.keys()) {
        if (!links.some(({ from, to }) => from === book.origin && to === region)) continue;
        for (const number of book.missing) if (!book.exposed.has(number)) book.exposed.set(number, region);
      }

      if (then === "restored") await estate.hopmq(`restore ${region}.backup`);
      await estate.start(region);
      // The pauses are in the backup.
      if (then === "restored")
        for (const peer of [name, HQ]) await estate.hopmq(`-n ${region} link resume ${peer}`);
    },
  };
}

/** No receipt is carried back, so the link later brings the same messages again. */
export function carry(store: Store): Blow {
  const { name, region } = store;
  return {
    story: `${name} is cut off, and its queue is carried to ${region} as a file`,
    strike: (estate) =>
      whileCutOff(estate, store, async () => {
        await untilBacklog(estate, name, region);
        await estate.hopmq(`-n ${name} link export ${region} ${name}.queue --yes`);
        await estate.hopmq(`-n ${region} link import ${name}.queue`);
      }),
  };
}

async function whileCutOff(estate: Estate, store: Store, work: () => Promise<void>): Promise<void> {
  const lines = [store.region, store.backup].map((region) => estate.line(store.name, region));
  for (const line of lines) await line.cut();
  await work();
  for (const line of lines) await line.heal();
}

/** Waits until more messages wait at a node for its neighbour than do now. */
async function untilBacklog(estate: Estate, node: string, peer: string): Promise<void> {
  let least = Infinity;
  await estate.until(`messages for ${peer} to collect at ${node}`, async () => {
    const now = await estate.backlog(node, peer);
    if (now < least) least = now;
    return now >= least + BACKLOG;
  });
}
