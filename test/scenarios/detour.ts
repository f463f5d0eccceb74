import { PREFIX } from "../../src/store/keys.js";
import { SECOND, topologyFor } from "./story.js";
import type { Settings, Story } from "./story.js";

/** From s to hq there is an old way through b, and a new way straight from a. */
const DRAWING = "s - a - b - hq, a - hq";

export const STRICT = { order: "strict", gap_timeout: "5m" };

/** A network on the old way, with these queues at hq. */
export function detour(queues: object, { nodes = {}, ...rest }: Settings = {}): [string, Settings] {
  const all = { ...nodes, a: { ...nodes.a, routes: { hq: "b" } }, hq: { ...nodes.hq, queues } };
  return [DRAWING, { ...rest, nodes: all }];
}

/** Restarts hq with other queues. */
export function redeclare(net: Story, queues: object): Promise<void> {
  return net.restart("hq", () => (net.site("hq").topology = topologyFor(...detour(queues))));
}

/** Leaves what `send` sends on the disk of b, stops that node, and restarts a on the new way. */
export async function strand(net: Story, send: () => Promise<unknown>): Promise<void> {
  await net.settle();
  net.network.cut("b", "hq");
  await send();
  await untilPassedOn(net);
  await net.site("b").stop();
  net.network.heal("b", "hq");
  await turn(net, "hq");
}

/** Restarts a with this next hop for hq. */
export function turn(net: Story, via: string): Promise<void> {
  const site = net.site("a");
  const { routes } = topologyFor(DRAWING, { nodes: { a: { routes: { hq: via } } } }).nodes.get("a")!;
  const nodes = new Map(site.topology.nodes).set("a", { ...site.topology.nodes.get("a")!, routes });
  return net.restart("a", () => (site.topology = { ...site.topology, nodes }));
}

/** Waits until s and a hold nothing. */
export async function untilPassedOn(net: Story): Promise<void> {
  const isEmpty = (host: string) =>
    [PREFIX.lane, PREFIX.void].every((key) => net.keys(host, key).length === 0);
  await net.until(() => isEmpty("s") && isEmpty("a"));
  await net.pass(SECOND / 10);
}

/** Sends from s, and waits until the next node after a has it. */
export async function carry(
  net: Story,
  address: string,
  bodies: readonly unknown[],
  size = 1,
): Promise<void> {
  await net.sendApart("s", address, bodies, size);
  await untilPassedOn(net);
}
