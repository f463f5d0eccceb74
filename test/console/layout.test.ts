import { expect, test } from "vitest";
import { boxAround, layOut, SEAT } from "../../src/console/map/layout.js";
import { between } from "../../src/console/map/stress.js";
import { parseCheckedTopology } from "../../src/routing/check-topology.js";
import { RETAIL } from "./served-network.js";

function graphOf(pairs: (readonly [number, number])[], count = Math.max(...pairs.flat()) + 1) {
  const nodes = Array.from({ length: count }, (_, index) => ({ name: `n${index}`, transit: true }));
  return { nodes, links: pairs.map(([from, to]) => ({ from: `n${from}`, to: `n${to}`, backup: false })) };
}

const upTo = (count: number) => [...Array(count).keys()];
const retail = parseCheckedTopology(RETAIL, "retail");

const GRAPHS = {
  "one node": graphOf([], 1),
  "nodes with no links": graphOf([], 5),
  "a ring": graphOf(upTo(30).map((index) => [index, (index + 1) % 30])),
  "a full mesh": graphOf(upTo(8).flatMap((a) => upTo(a).map((b) => [a, b] as const))),
  "a grid": graphOf(
    upTo(90).flatMap((index) => [
      [index, index + 10] as const,
      ...(index % 10 < 9 ? [[index, index + 1] as const] : []),
    ]),
  ),
  "a star": graphOf(upTo(300).map((index) => [0, index + 1])),
  "a tree of 20 hubs": graphOf(upTo(320).map((index) => [index < 20 ? 0 : 1 + (index % 20), index + 1])),
  "305 sites": { nodes: [...retail.nodes.values()], links: retail.links },
};

test.each(Object.entries(GRAPHS))(
  "in %s, every node has a place of its own, and always the same",
  (_, graph) => {
    const places = [...layOut(graph).values()];
    expect(places).toHaveLength(graph.nodes.length);
    const nearest = places.map((a) => Math.min(...places.map((b) => (a === b ? Infinity : between(a, b)))));
    expect(Math.min(...nearest)).toBeGreaterThan(0.95 * SEAT);
    expect([...layOut(graph).values()]).toEqual(places);
  },
);

test("a chain lies flat, from left to right", () => {
  const places = [
    ...layOut(
      graphOf([
        [0, 1],
        [1, 2],
      ]),
    ).values(),
  ];
  expect(places.map(({ x }) => x)).toEqual(places.map(({ x }) => x).sort((a, b) => a - b));
  expect(boxAround(places).top).toBeCloseTo(boxAround(places).bottom);
});

test("stores sit round the region of their primary link", () => {
  const places = layOut(GRAPHS["305 sites"]);
  expect(["store-001", "store-076", "store-300", "north"].map((name) => places.get(name)?.hub)).toEqual([
    "north",
    "east",
    "west",
    undefined,
  ]);
});
