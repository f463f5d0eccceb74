import { wire } from "../../test/faults/wired-sites.js";
import type { Wiring } from "../../test/faults/wired-sites.js";

export const HQ = "hq";

/** Two regions back each other up, and a disaster needs two stores under its region. */
export const FEWEST_STORES = 4;
const STORES_PER_REGION = 5;

export interface Store {
  readonly name: string;
  readonly region: string;
  readonly backup: string;
}

export interface Layout {
  readonly regions: readonly string[];
  readonly stores: readonly Store[];
}

/** Each store dials its region, and has the next region in reserve. */
export function layOut(storeCount: number): Layout {
  const regionCount = Math.max(2, Math.ceil(storeCount / STORES_PER_REGION));
  const regionAt = (index: number): string => `region-${(index % regionCount) + 1}`;
  return {
    regions: Array.from({ length: regionCount }, (_, index) => regionAt(index)),
    stores: Array.from({ length: storeCount }, (_, index) => ({
      name: `store-${String(index + 1).padStart(2, "0")}`,
      region: regionAt(index),
      backup: regionAt(index + 1),
    })),
  };
}

/** Writes the topology, with a faulty proxy in each link. */
export function wireUp({ regions, stores }: Layout): Promise<Wiring> {
  const drawing = [
    ...regions.map((region) => `${region} - ${HQ}`),
    ...stores.flatMap(({ name, region, backup }) => [`${name} - ${region}`, `${name} - ${backup}`]),
  ];
  // No time runs out during a drill, so none can excuse anything.
  const plain = { lease: "1d" };
  const guarded = { ...plain, keep_at_origin: "1d", order: "strict", gap_timeout: "1d" };
  return wire(drawing.join(","), ({ nodes, links }) => {
    nodes[HQ] = { ...nodes[HQ], queues: { sales: guarded, readings: plain } };
    // With no address, a store is a leaf that only dials out.
    for (const { name } of stores)
      nodes[name] = { listen: nodes[name]?.address, queues: { prices: { ...guarded, subscribe: "prices" } } };
    for (const link of links) {
      const backup = stores.some((store) => store.name === link.from && store.backup === link.to);
      Object.assign(link, { backup, heartbeat: "1s", failover_after: "2s" });
    }
  });
}
