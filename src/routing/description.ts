import { MAX_COST } from "../topology/limits.js";
import { bareOffer } from "./directory/offers.js";
import type { Edge } from "./graph.js";
import type { Offer } from "./directory/offers.js";

/** With `routing: auto`, what a node says of its own place in the network. It travels as offers in its record. */
export interface Description {
  readonly transit: boolean;
  /** By neighbour. */
  readonly links: ReadonlyMap<string, Edge>;
}

/** By node. */
export type Descriptions = ReadonlyMap<string, Description>;

const [TRANSIT, LEAF] = ["node:transit", "node:leaf"];
const LINK = /^(link|backup):([1-9]\d*)$/;

export function descriptionOffers({ transit, links }: Description): Offer[] {
  return [
    bareOffer(transit ? TRANSIT : LEAF),
    ...Array.from(links, ([peer, { cost, backup }]) => ({
      ...bareOffer(`${backup ? "backup" : "link"}:${cost}`),
      group: peer,
    })),
  ];
}

export function isDescriptive({ address }: Offer): boolean {
  return address === TRANSIT || address === LEAF || LINK.test(address);
}

/** Undefined for a record that has none, as one issued under static routing. What makes no sense is left out. */
export function readDescription(node: string, offers: Iterable<Offer>): Description | undefined {
  let transit: boolean | undefined;
  const links = new Map<string, Edge>();
  for (const { address, group: peer } of offers) {
    if (address === TRANSIT || address === LEAF) transit = address === TRANSIT && transit !== false;
    const [, kind, cost] = LINK.exec(address) ?? [];
    if (kind === undefined || peer === "" || peer === node) continue;
    const link = { cost: Math.min(Number(cost), MAX_COST), backup: kind === "backup" };
    links.set(peer, worseOf(link, links.get(peer) ?? link));
  }
  return transit === undefined ? undefined : { transit, links };
}

/** Where two accounts of a link differ, every node believes the less favourable of each figure. */
export function worseOf(a: Edge, b: Edge): Edge {
  return { cost: Math.max(a.cost, b.cost), backup: a.backup || b.backup };
}
