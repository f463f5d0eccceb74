import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { pathsTo } from "../../src/routing/cheapest-paths.js";
import { buildGraph, linkName } from "../../src/routing/graph.js";
import { hasAlternative } from "../../src/routing/has-alternative.js";
import { routingTable } from "../../src/routing/routing-table.js";
import { writtenRoute } from "../../src/routing/written-routes.js";
import { network } from "./networks.js";
import { networksWithFailures } from "./random-networks.js";

const failed = (links: string) => new Set(links.split(" ").map((link) => linkName(...link.split("-"))));
const route = (topology, from, to, down = "x-y") => routingTable(topology, from, failed(down)).get(to);

test("a backup link is unused while any other path exists, however dear", () => {
  const topology = network("s-north north-hq:1000 s~east east-hq");
  expect(route(topology, "s", "east")).toMatchObject({ via: "north", cutOff: false });
  expect(route(topology, "s", "hq", "north-s")).toMatchObject({ via: "east", reason: "backup link" });
  expect(route(topology, "hq", "s", "s-north")).toMatchObject({ via: "east", cutOff: false });
});

test("with no path left, messages wait on the primary route", () => {
  const topology = network("s-north north-hq s~east east-hq");
  expect(route(topology, "hq", "s", "s-north s-east")).toMatchObject({ via: "north", cutOff: true });
});

test("a written hop is passed over when the tables from it lead back", () => {
  const topology = network("s-north north-hq s~east east-hq", { hq: { routes: { s: ["north", "east"] } } });
  expect(route(topology, "hq", "s").via).toBe("north");
  expect(route(topology, "hq", "s", "s-north")).toMatchObject({
    via: "east",
    reason: 'second written hop of "s"',
  });
  expect(route(topology, "north", "s", "s-north").via).toBe("hq");
});

test("a written list is exhaustive", () => {
  const topology = network("a-b a-c a-d b-hq c-hq d-hq", { a: { routes: { hq: ["b", "c"] } } });
  expect(route(topology, "a", "hq", "a-b a-c")).toMatchObject({ via: "b", cutOff: true });
});

test("a written hop wins even over a backup link", () => {
  expect(route(network("a~hq a-b b-hq", { a: { routes: { hq: ["hq", "b"] } } }), "a", "hq").via).toBe("hq");
});

test("only a link on a ring that messages can travel has an alternative", () => {
  const leaf = { transit: false };
  expect(hasAlternative(network("a-b b-c"), "a", "b")).toBe(false);
  expect(hasAlternative(network("a-b b-c c~a c-d"), "a", "b")).toBe(true);
  expect(hasAlternative(network("a-b b-c c~a c-d d-e e-f f-d"), "c", "d")).toBe(false);
  expect(hasAlternative(network("s-a s-b t-a t-b", { s: leaf, t: leaf }), "s", "a")).toBe(true);
  expect(hasAlternative(network("s-a a-t t-b b-u u-c c-s", { s: leaf, t: leaf, u: leaf }), "s", "a")).toBe(
    false,
  );
});

describe("in any network, with any links down", () => {
  const tablesOf = (topology, down) =>
    new Map(Array.from(topology.nodes.keys(), (node) => [node, routingTable(topology, node, down)]));

  function forEveryPair(holds): void {
    fc.assert(
      fc.property(networksWithFailures, ({ topology, down }) => {
        const [tables, graph] = [tablesOf(topology, down), buildGraph(topology, down)];
        for (const from of graph.values())
          for (const to of graph.values()) if (from !== to) holds({ tables, graph, from, to });
      }),
      { seed: 11, numRuns: 300 },
    );
  }

  /** The nodes that a message passes when each follows its own table, if it arrives. */
  function follow({ tables, graph }, from, to) {
    const way = [from];
    for (let at = from; at !== to;) {
      const next = graph.get(tables.get(at.name).get(to.name)?.via);
      if (!at.links.has(next) || way.includes(next) || (next !== to && !next.transit)) return undefined;
      way.push((at = next));
    }
    return way;
  }

  /** Whether any way at all obeys the written routes. */
  function canReach(from, to, mayUse = (_link) => true) {
    const reached = new Set([from]);
    for (const at of reached) {
      if (at !== from && !at.transit) continue;
      const hops = writtenRoute(at, to.name)?.hops;
      for (const [next, link] of at.links)
        if (mayUse(link) && (hops?.includes(next.name) ?? true)) reached.add(next);
    }
    return reached.has(to);
  }

  test("every message that could arrive does, with no loop, and the rest are called cut off", () => {
    forEveryPair(({ from, to, ...all }) => {
      const reachable = canReach(from, to);
      const cutOff = all.tables.get(from.name).get(to.name)?.cutOff ?? true;
      if ((follow(all, from, to) !== undefined) !== reachable || cutOff === reachable)
        expect.fail(`${from.name} to ${to.name}`);
    });
  });

  test("what is cut off makes no loop either, where it had a way before", () => {
    fc.assert(
      fc.property(networksWithFailures, ({ topology, down }) => {
        const [before, after] = [tablesOf(topology, new Set()), tablesOf(topology, down)];
        for (const [from, table] of before) {
          for (const [to, { cutOff }] of table) {
            // It goes on even over failed links, which may be back before that is announced.
            let at = from;
            for (let hops = 0; !cutOff && at !== to; hops++) {
              at = after.get(at).get(to).via;
              if (hops > before.size) expect.fail([from, to].join(" to "));
            }
          }
        }
      }),
      { seed: 12, numRuns: 200 },
    );
  });

  test("a node takes the first of its written hops from which the tables get there", () => {
    forEveryPair(({ from, to, ...all }) => {
      const hops = writtenRoute(from, to.name)?.hops.map((name) => all.graph.get(name));
      const first = hops?.find(
        (hop) =>
          from.links.has(hop) &&
          (hop.transit || hop === to) &&
          follow(all, hop, to)?.includes(from) === false,
      );
      if (hops) expect(follow(all, from, to)?.[1].name).toBe(first?.name);
    });
  });

  test("without written routes, a backup link is the last resort", () => {
    forEveryPair(({ from, to, ...all }) => {
      const way = follow(all, from, to);
      if (!way || [...all.graph.values()].some((node) => writtenRoute(node, to.name))) return;
      const usesBackup = way.slice(1).some((node, index) => node.links.get(way[index]).backup);
      expect(usesBackup).toBe(!canReach(from, to, (link) => !link.backup));
    });
  });

  test("a table agrees with the tree that a trace follows", () => {
    forEveryPair(({ tables, graph, from, to }) => {
      const found = tables.get(from.name).get(to.name);
      expect(found?.cutOff ? undefined : found?.via).toBe(pathsTo(graph, to)[from.rank]?.via.name);
    });
  });

  test("the order of the file makes no difference", () => {
    fc.assert(
      fc.property(networksWithFailures, ({ topology, down }) => {
        const reversed = {
          nodes: new Map([...topology.nodes].toReversed()),
          links: topology.links.toReversed(),
        };
        expect(tablesOf(reversed, down)).toEqual(tablesOf(topology, down));
      }),
      { seed: 13, numRuns: 150 },
    );
  });

  test("the failure of a link with no alternative gives nobody another way", () => {
    fc.assert(
      fc.property(networksWithFailures, ({ topology, down }) => {
        const alone = topology.links.find(({ from, to }) => !hasAlternative(topology, from, to));
        if (!alone) return;
        const before = tablesOf(topology, down);
        for (const [from, table] of tablesOf(topology, new Set([...down, linkName(alone.from, alone.to)])))
          for (const [to, { via, cutOff }] of table)
            if (!cutOff) expect(via).toBe(before.get(from).get(to).via);
      }),
      { seed: 14, numRuns: 200 },
    );
  });
});
