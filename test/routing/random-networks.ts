import fc from "fast-check";
import { linkName, type Network } from "../../src/routing/graph.js";

const names = ["a1", "a2", "a3", "b1", "b2", "b3", "c"];
const pairs = names.flatMap((from, index) => names.slice(index + 1).map((to) => [from, to]));
const seldom = fc.nat(3).map((number) => number === 0);
/** Small networks with backup links, leaves and written routes, and some of their links down. */
export const networksWithFailures = fc
  .record({
    links: fc.uniqueArray(
      fc.record({
        pair: fc.constantFrom(...pairs),
        cost: fc.integer({ min: 1, max: 2 }),
        backup: seldom,
        fails: seldom,
      }),
      { selector: ({ pair }) => pair, minLength: 6, maxLength: 14 },
    ),
    leaves: fc.subarray(names, { maxLength: 3 }),
    routes: fc.array(
      fc.tuple(
        fc.constantFrom(...names),
        fc.constantFrom("*", "a*", "b*", "*1", "c"),
        fc.shuffledSubarray(names, { minLength: 3 }),
      ),
      { maxLength: 8 },
    ),
    // Nodes with the same links share one search, which chance alone would seldom try.
    twinOf: fc.constantFrom(...names),
  })
  .map(({ links: drawn, leaves, routes, twinOf }) => {
    const twin = `${twinOf}1`;
    const links = drawn
      .flatMap((link) =>
        link.pair.includes(twinOf)
          ? [link, { ...link, pair: link.pair.map((end) => (end === twinOf ? twin : end)) }]
          : [link],
      )
      .map(({ pair: [from, to], ...rest }) => ({ from, to, ...rest }));
    const nodes = new Map(
      [...names, twin].map((name) => [name, { name, transit: !leaves.includes(name), routes: new Map() }]),
    );
    const linked = new Set(links.map(({ from, to }) => linkName(from, to)));
    for (const [node, pattern, hops] of routes) {
      const neighbours = hops.filter((hop) => linked.has(linkName(node, hop)));
      if (neighbours.length > 0) nodes.get(node).routes.set(pattern, neighbours);
    }
    const down = new Set(links.filter(({ fails }) => fails).map(({ from, to }) => linkName(from, to)));
    return { topology: { nodes, links } satisfies Network, down };
  });
