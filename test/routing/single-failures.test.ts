import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { checkTopologyFile, parseCheckedTopology } from "../../src/routing/check-topology.js";
import { linkName } from "../../src/routing/graph.js";
import { parseOutage } from "../../src/routing/explain/outage.js";
import { routingTable } from "../../src/routing/routing-table.js";
import { trySingleFailures } from "../../src/routing/single-failures.js";
import { Survey } from "../../src/routing/explain/survey.js";
import { parseTopology } from "../../src/topology/load-topology.js";
import { cleanUp, tempDirectory } from "../support/processes.js";
import { network, networkText, retailText } from "./networks.js";
import { networksWithFailures } from "./random-networks.js";

afterAll(cleanUp);

const brief = (topology) =>
  trySingleFailures(topology).map(({ part, alike, cutsOff }) => [
    part.join(" "),
    alike.length,
    cutsOff.length,
  ]);

test("three hundred stores take three lines for each region", () => {
  const failures = brief(parseTopology(retailText(75), "t.yaml"));
  expect(failures).toHaveLength(13);
  expect(failures).toEqual(
    expect.arrayContaining([
      ["hq", 0, 228],
      ["hq r1", 0, 76],
      ["r1", 0, 75],
      ["r1 store-001", 74, 1],
    ]),
  );
});

test("a ring survives any one failure, unless a written route forbids the other way", () => {
  expect(brief(network("a-b b-c c-d d~a"))).toEqual([]);
  expect(trySingleFailures(network("a-b b-c c-a", { a: { routes: { c: "c" } } }))).toMatchObject([
    { part: ["a", "c"], cutsOff: [], noWay: { from: ["a"], to: ["c"] } },
  ]);
});

test("a failure that leaves a way longer than the hop limit is a mistake, and yet a node starts", async () => {
  const ring = (size) =>
    networkText(Array.from({ length: size }, (_, n) => `n${n}-n${(n + 1) % size}`).join(" "));
  const problemsOf = async (text) => {
    const file = join(tempDirectory(), "ring.yaml");
    writeFileSync(file, text);
    return (await checkTopologyFile(file)).problems.map(({ message }) => message);
  };
  expect(await problemsOf(ring(32))).toEqual([]);
  expect(await problemsOf(ring(33))).toEqual([
    expect.stringMatching(/^With link n0-n1 down, .* more than 32 nodes/),
  ]);
  expect(parseCheckedTopology(ring(33), "t.yaml").nodes.size).toBe(33);
});

test("in any network, the report covers exactly the failures after which some table is cut off", () => {
  let harmful = 0;
  fc.assert(
    fc.property(networksWithFailures, ({ topology }) => {
      const names = [...topology.nodes.keys()];
      const lostPairs = (down, failed?) =>
        names.flatMap((from) => {
          const table = routingTable(topology, from, down);
          const lost = names.filter((to) => to !== from && (table.get(to)?.cutOff ?? true));
          return from === failed ? [] : lost.filter((to) => to !== failed).map((to) => [from, to]);
        });
      fc.pre(lostPairs(new Set()).length === 0);
      const failures = trySingleFailures(topology);
      const nameOf = (part) => part.toSorted().join();
      for (const part of [
        ...names.map((name) => [name]),
        ...topology.links.map(({ from, to }) => [from, to]),
      ]) {
        const down = new Set(parseOutage(topology, [part.join()]).keys());
        const lost = lostPairs(down, part.length === 1 ? part[0] : undefined);
        const failure = failures.find((each) =>
          [each.part, ...each.alike].map(nameOf).includes(nameOf(part)),
        );
        expect(failure !== undefined).toBe(lost.length > 0);
        if (!failure || nameOf(failure.part) !== nameOf(part)) continue;
        harmful++;
        const { cutsOff, noWay } = failure;
        const isTold = ([from, to]) =>
          cutsOff.includes(from) ||
          cutsOff.includes(to) ||
          (noWay?.from.includes(from) && noWay.to.includes(to)) ||
          (noWay?.bothWays && noWay.from.includes(to) && noWay.to.includes(from));
        expect(lost.filter((pair) => !isTold(pair))).toEqual([]);
        expect(cutsOff.filter((node) => !lost.some(([from]) => from === node))).toEqual([]);
      }
    }),
    { seed: 21, numRuns: 60 },
  );
  expect(harmful).toBeGreaterThan(50);
});

test("a link is found whatever hyphens its ends have", () => {
  const names = ["a", "a-b", "b-c", "c", "north", "store-001"];
  const topology = {
    nodes: new Map(names.map((name) => [name, { name }])),
    links: [
      ["a", "b-c"],
      ["a-b", "c"],
      ["store-001", "north"],
      ["north", "a"],
    ].map(([from, to]) => ({ from, to })),
  };
  const parse = (text) => [...parseOutage(topology, [text]).keys()];
  expect(parse("north-store-001")).toEqual([linkName("north", "store-001")]);
  expect(parse("north")).toEqual([linkName("north", "store-001"), linkName("a", "north")]);
  expect(parse("a-b,c")).toEqual([linkName("a-b", "c")]);
  expect(() => parse("a-b-c")).toThrow("could be several links. Write a,b-c or a-b,c.");
  expect(() => parse("north-c")).toThrow("north and c are not neighbours");
  expect(() => parse("nroth-store-001")).toThrow("Did you mean north-store-001?");
});

test("a reason names the failure behind it", () => {
  const topology = network("s-north north-hq s~east east-hq", { hq: { routes: { s: ["north", "east"] } } });
  const reason = (from, to, ...down) => {
    const survey = new Survey(topology, parseOutage(topology, down));
    expect(survey.table(from).get(to)).toEqual(survey.route(from, to));
    return survey.route(from, to).reason;
  };
  expect(reason("s", "hq", "north-s")).toBe("backup link, as north-s is down");
  expect(reason("hq", "s", "north")).toBe('second written hop of "s", as north is down');
  expect(reason("hq", "s", "north", "east-s")).toBe("no path: waits on the primary, as north is down");
  expect(reason("hq", "east", "north")).toBe("direct link");
});
