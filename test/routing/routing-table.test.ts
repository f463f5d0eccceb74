import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseAddress } from "../../src/model/address.js";
import { matches } from "../../src/model/node-pattern.js";
import { parseCheckedTopology } from "../../src/routing/check-topology.js";
import { routingTable } from "../../src/routing/routing-table.js";
import { traceRoute } from "../../src/routing/explain/trace-route.js";
import { mistakesIn } from "../topology/mistakes.js";
import { network, networkText, retailText } from "./networks.js";

const via = (topology, from, to) => routingTable(topology, from).get(to)?.via;

test("the cheapest path wins, and a tie goes to the first name", () => {
  expect(via(network("a-d:5 a-b b-c c-d"), "a", "d")).toBe("b");
  expect(via(network("a-c c-d a-b b-d"), "a", "d")).toBe("b");
});

test("a leaf is no short cut", () => {
  expect(via(network("a-leaf leaf-b a-b:9", { leaf: { transit: false } }), "a", "b")).toBe("b");
});

test("the most exact written route wins", () => {
  const routes = { "*": "x", "s*": "y", "s1*": "z", s11: "x" };
  const topology = network("a-x a-y a-z x-h y-h z-h h-s2 h-s10 h-s11", { a: { routes } });
  expect(["h", "s2", "s10", "s11"].map((to) => via(topology, "a", to))).toEqual(["x", "y", "z", "x"]);
});

test("a derived route avoids a node whose written route would send the message back", () => {
  expect(via(network("a-b b-hq a-hq:9", { b: { routes: { hq: "a" } } }), "a", "hq")).toBe("hq");
});

test("an unknown node is refused with a suggestion", () => {
  expect(() => traceRoute(network("a-hq"), "a", parseAddress("sales@hqq"))).toThrow("Did you mean hq?");
});

test("a network of 5,000 is checked and routed", () => {
  const table = routingTable(parseCheckedTopology(retailText(1250), "t.yaml"), "r1");
  expect(table.size).toBe(5004);
  expect([table.get("store-1250").via, table.get("store-1251").via]).toEqual(["store-1250", "hq"]);
});

test("a trace names each queue and its reason", () => {
  const topology = network("mq1-mq2 mq2-mq3 mq3-mq4", { mq1: { routes: { "mq*": "mq2" } } });
  expect(
    traceRoute(topology, "mq1", parseAddress("orders@mq4")).map((hop) => `${hop.queue}: ${hop.reason}`),
  ).toEqual([
    'to_mq2@mq1: written route "mq*"',
    "to_mq3@mq2: cheapest path, cost 2",
    "to_mq4@mq3: direct link",
    "orders@mq4: local queue",
  ]);
  expect(traceRoute(topology, "mq1", parseAddress("orders"))).toMatchObject([{ queue: "orders@mq1" }]);
});

test("a trace stops at a loop or a gap", () => {
  const topology = network("a-b b-hq", { a: { routes: { hq: "b" } }, b: { routes: { hq: "a" } }, lone: {} });
  expect(() => traceRoute(topology, "a", parseAddress("q@hq"))).toThrow("is a loop: a -> b -> a");
  expect(() => traceRoute(topology, "a", parseAddress("q@lone"))).toThrow("a has no route to lone");
});

test("a pattern matches as its regular expression does", () => {
  const text = (...letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
  fc.assert(
    fc.property(text("a", "b", "*"), text("a", "b"), (pattern, name) => {
      expect(matches(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name));
    }),
    { seed: 1, numRuns: 2000 },
  );
});

describe("in any network", () => {
  const names = ["a1", "a2", "a3", "b1", "b2", "c"];
  const name = fc.constantFrom(...names);
  const pairs = names.flatMap((from, index) => names.slice(index + 1).map((to) => `${from}-${to}`));

  const networks = (mostRoutes) =>
    fc
      .record({
        links: fc.uniqueArray(fc.tuple(fc.constantFrom(...pairs), fc.integer({ min: 1, max: 3 })), {
          selector: ([pair]) => pair,
          minLength: 4,
        }),
        leaves: fc.subarray(names, { maxLength: 2 }),
        routes: fc.array(fc.tuple(fc.nat(), fc.boolean(), fc.oneof(name, fc.constantFrom("*", "a*", "*1"))), {
          maxLength: mostRoutes,
        }),
      })
      .map(({ links, leaves, routes }) => {
        const settings = Object.fromEntries(
          names.map((node) => [node, { transit: !leaves.includes(node), routes: {} }]),
        );
        for (const [index, flip, pattern] of routes) {
          const ends = links[index % links.length][0].split("-");
          const [node, hop] = flip ? ends.toReversed() : ends;
          settings[node].routes[pattern] = hop;
        }
        return [links.map((link) => link.join(":")).join(" "), settings] as const;
      });

  const always = (mostRoutes, holds) =>
    fc.assert(
      fc.property(networks(mostRoutes), ([links, settings]) =>
        holds(network(links, settings), links, settings),
      ),
      { seed: 7, numRuns: 250 },
    );

  const tablesOf = (topology) => new Map(names.map((node) => [node, routingTable(topology, node)]));
  const everyPair = names.flatMap((from) => names.filter((to) => to !== from).map((to) => [from, to]));

  /** The nodes that a message passes when each follows its own table, or undefined if it never arrives. */
  function follow(tables, from, to) {
    const way = [from];
    while (way.at(-1) !== to) {
      const next = tables.get(way.at(-1)).get(to)?.via;
      if (next === undefined || way.includes(next)) return undefined;
      way.push(next);
    }
    return way;
  }

  const linkCost = ({ links }, a, b) =>
    links.find(({ from, to }) => (from === a && to === b) || (from === b && to === a))?.cost ?? Infinity;

  /** Tries every path. */
  function cheapest(topology, way, to) {
    const at = way.at(-1);
    if (at === to) return 0;
    if (way.length > 1 && !topology.nodes.get(at).transit) return Infinity;
    const onward = names.filter((next) => !way.includes(next) && linkCost(topology, at, next) < Infinity);
    return Math.min(
      ...onward.map((next) => linkCost(topology, at, next) + cheapest(topology, [...way, next], to)),
    );
  }

  test("a derived route is the cheapest there is, and the first by name", () => {
    always(0, (topology) => {
      const tables = tablesOf(topology);
      for (const [from, to] of everyPair) {
        const costs = names.map(
          (next) => linkCost(topology, from, next) + cheapest(topology, [from, next], to),
        );
        const cost = Math.min(...costs);
        const route = tables.get(from).get(to);
        expect(route && [route.via, route.cost]).toEqual(
          cost === Infinity ? undefined : [names[costs.indexOf(cost)], cost],
        );
      }
    });
  });

  test("a derived route arrives, crosses no leaf and agrees with the trace, whatever routes are written", () => {
    always(4, (topology) => {
      const tables = tablesOf(topology);
      for (const [from, to] of everyPair) {
        if (tables.get(from).get(to)?.reason.startsWith("written") ?? true) continue;
        const way = follow(tables, from, to);
        expect(way).toEqual(traceRoute(topology, from, parseAddress(`q@${to}`)).map((hop) => hop.node));
        expect(way.slice(1, -1).filter((node) => !topology.nodes.get(node).transit)).toEqual([]);
      }
    });
  });

  test("the check passes exactly when every message arrives", () => {
    const verdicts = new Set();
    always(3, (topology, links, settings) => {
      const tables = tablesOf(topology);
      const arrives = everyPair.every(([from, to]) => follow(tables, from, to));
      expect(mistakesIn(networkText(links, settings)).length === 0).toBe(arrives);
      verdicts.add(arrives);
    });
    expect(verdicts.size).toBe(2);
  });

  test("the order of the file makes no difference", () => {
    always(4, (topology) => {
      const nodes = [...topology.nodes].map(([key, node]) => [
        key,
        { ...node, routes: new Map([...node.routes].toReversed()) },
      ]);
      const reversed = {
        ...topology,
        nodes: new Map(nodes.toReversed()),
        links: topology.links.toReversed(),
      };
      for (const node of names)
        expect([...routingTable(reversed, node)]).toEqual([...routingTable(topology, node)]);
    });
  });
});
