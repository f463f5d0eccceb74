import type { Settings, Story } from "./story.js";

/** The failover_after of every link here. A link is called down after three beats of a second. */
export const FAILOVER_MS = 5000;

const LINK = { heartbeat: "1s", failover_after: "5s" };

/** Stores that only dial out: to r1, and to r2 as a backup. Both regions dial hq. */
export function regions(stores: readonly string[], more: Settings = {}): [drawing: string, Settings] {
  const primaries = ["r1 - hq", "r2 - hq", ...stores.map((store) => `${store} - r1`)];
  const backups = stores.map((store) => `${store} - r2`);
  const links = [...primaries, ...backups].map((link) => [
    link,
    { ...LINK, backup: backups.includes(link), ...more.links?.[link] },
  ]);
  const leaves = stores.map((store) => [store, { address: undefined, ...more.nodes?.[store] }]);
  return [
    [...primaries, ...backups].join(", "),
    { ...more, nodes: { ...more.nodes, ...Object.fromEntries(leaves) }, links: Object.fromEntries(links) },
  ];
}

/** The same, and the queue `prices` of each store has subscribed to prices.all and to a topic of its own. */
export function subscribed(stores: readonly string[]): ReturnType<typeof regions> {
  const node = { queues: { prices: { subscribe: ["prices.all", "prices.{node}"] } } };
  return regions(stores, { nodes: Object.fromEntries(stores.map((store) => [store, node])) });
}

export function untilFailedOver(net: Story, host: string, peer: string, failedOver = true): Promise<void> {
  return net.until(async () => (await net.link(host, peer)).failedOver === failedOver);
}

/** The nodes that a message passes now, such as "s1 r1 hq". */
export async function wayNow(net: Story, from: string, to: string): Promise<string> {
  const queue = `probe-${Math.floor(net.clock.now())}@${to}`;
  await net.send(from, queue, ["probe"]);
  await net.until(async () => (await net.queue(queue).catch(() => undefined))?.depth === 1);
  return (await net.peek(queue))[0]?.path.join(" ") ?? "";
}
