import fc from "fast-check";
import { expect, test } from "vitest";
import { descriptionOffers, readDescription } from "../../src/routing/description.js";
import { linkName } from "../../src/routing/graph.js";
import { describeAll, learnNetwork } from "../../src/routing/learn-network.js";
import { routingTable } from "../../src/routing/routing-table.js";
import { MAX_COST, MAX_NODES } from "../../src/topology/limits.js";
import { mistakesIn } from "../topology/mistakes.js";
import { network, networkText } from "./networks.js";
import { networksWithFailures } from "./random-networks.js";

const files = (links, settings?) => describeAll(network(links, settings));
const linksOf = ({ links }) => links.map(({ from, to, cost }) => `${linkName(from, to)} ${cost}`).sort();
const withoutRoutes = ({ nodes, links }) => ({
  nodes: new Map(Array.from(nodes, ([name, node]) => [name, { ...node, routes: new Map() }])),
  links,
});

test("a link counts only if both ends name it, and at the higher cost", () => {
  const heard = new Map([
    ["b", files("a-b:3 b-c").get("b")],
    ["c", files("b-c").get("c")],
  ]);
  expect(linksOf(learnNetwork("a", files("a-b a-c"), heard))).toEqual(["a b 3", "b c 1"]);
});

test("a node that is only expected hangs by its best link, and carries nothing between the others", () => {
  const whole = files("a-b:9 a-x:2 b-x x-y");
  const heard = new Map([["b", whole.get("b")]]);
  expect(linksOf(learnNetwork("a", whole, heard))).toEqual(["a b 9", "b x 1", "x y 1"]);
});

test("a node that no neighbour names any more has left, with all that lay beyond it", () => {
  const heard = new Map([...files("a-b b-c c-d"), ["b", files("a-b").get("b")]]);
  expect([...learnNetwork("a", files("a-b"), heard).nodes.keys()]).toEqual(["a", "b"]);
});

test("no more nodes are learned than a file could name", () => {
  const hub = (name) => {
    const stores = Array.from({ length: MAX_NODES * 0.6 }, (_, index) => `${name}${index}`);
    return [
      name,
      { transit: true, links: new Map(["a", ...stores].map((peer) => [peer, { cost: 1, backup: false }])) },
    ];
  };
  const learned = learnNetwork("a", files("a-b a-c"), new Map([hub("b"), hub("c")]));
  expect([learned.nodes.size, learned.overflows]).toEqual([MAX_NODES, true]);
});

test("a description is read back as it was written, and nonsense in one is passed over", () => {
  const said = files("a-b:7 a~c").get("a");
  const offer = (address, group = "") => ({ address, group });
  const nonsense = [offer("link:0", "d"), offer("link:1", "a"), offer("link:1"), offer("link:-1", "d")];
  expect(readDescription("a", [...descriptionOffers(said), ...nonsense])).toEqual(said);
  expect(
    readDescription("a", [offer("node:leaf"), offer(`link:${"9".repeat(200)}`, "b")]).links.get("b").cost,
  ).toBe(MAX_COST);
  expect(readDescription("a", nonsense)).toBeUndefined();
});

test("once all have spoken, every table is the one that static routing gives", () => {
  fc.assert(
    fc.property(networksWithFailures, ({ topology, down }) => {
      const all = describeAll(topology);
      for (const [node, own] of all) {
        const learned = learnNetwork(node, new Map([[node, own]]), all);
        expect(routingTable(learned, node, down)).toEqual(routingTable(withoutRoutes(topology), node, down));
      }
    }),
    { seed: 31, numRuns: 150 },
  );
});

test("nodes with the same records make no loop, whoever is silent, whatever links are one-sided, and whichever have whole files", () => {
  const picks = fc.array(fc.nat(3), { minLength: 40, maxLength: 40 });
  let followed = 0;
  fc.assert(
    fc.property(networksWithFailures, picks, ({ topology, down }, drawn) => {
      let next = 0;
      const seldom = () => drawn[next++ % drawn.length] === 0;
      const whole = describeAll(topology);
      const heard = new Map(
        [...whole]
          .filter(() => !seldom())
          .map(([node, { transit, links }]) => [
            node,
            { transit, links: new Map([...links].filter(() => !seldom())) },
          ]),
      );
      const tables = new Map(
        Array.from(heard, ([node, own]) => {
          const file = new Map([...(seldom() ? [] : whole), [node, own]]);
          return [node, routingTable(learnNetwork(node, file, heard), node, down)];
        }),
      );
      for (const [from, table] of tables) {
        for (const to of table.keys()) {
          // A message stops at a node that has no route, and before a link that one end does not know.
          let at = from;
          for (let hops = 0; at !== to; hops++, followed++) {
            const via = tables.get(at).get(to)?.via;
            if (!heard.get(via)?.links.has(at) || (via !== to && !heard.get(via).transit)) break;
            if (hops > whole.size) expect.fail(`${from} to ${to}`);
            at = via;
          }
        }
      }
    }),
    { seed: 32, numRuns: 300 },
  );
  expect(followed).toBeGreaterThan(1000);
});

test("a partial file may lack ways and the nodes of its lists, but may have no written route", () => {
  const auto = (links, settings, more = "") =>
    mistakesIn(`${networkText(links, settings)}\nrouting: auto\n${more}`);
  expect(auto("s-north s~east", { s: { transit: false } }, 'lists: { all: [q@hq, "q@store-*"] }')).toEqual(
    [],
  );
  expect(auto("s-north", { s: { routes: { "*": "north" } } })).toEqual([
    expect.stringContaining('3:17: A written route cannot be used with "routing: auto"'),
  ]);
  expect(auto("s-north", { lone: {} })).toEqual([expect.stringContaining("There is no way from lone")]);
});
