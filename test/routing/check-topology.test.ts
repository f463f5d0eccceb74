import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MAX_HOPS } from "../../src/model/limits.js";
import { checkTopologyFile } from "../../src/routing/check-topology.js";
import { mistakesIn } from "../topology/mistakes.js";
import { networkText, retailText } from "./networks.js";

const routes = (written) => ({ routes: written });

test("a misspelt key, a repeated name, an unknown node and no way back are all refused at once", async () => {
  const directory = mkdtempSync(join(tmpdir(), "hopmq-check-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const file = join(directory, "hopmq.yaml");
  writeFileSync(
    file,
    `network: demo
nodes:
  hq: { address: 127.0.0.1:7400, max_dsk: 1GiB }
  north: { address: 127.0.0.1:7410 }
  north: { address: 127.0.0.1:7420 }
  store:
links:
  - { from: north, to: hq }
  - { from: store, to: nroth }
`,
  );
  const at = (line, column, message, remedy) => ({ file, line, column, message, remedy });
  expect(await checkTopologyFile(file)).toEqual({
    topology: undefined,
    advice: [],
    problems: [
      at(3, 34, '"max_dsk" is not a key of "hq".', "Did you mean max_disk?"),
      at(5, 3, '"north" is repeated from line 4.', "Rename one, or merge the two."),
      at(6, 3, "There is no way from store to hq and north, and no way back.", "Add a link that joins them."),
      at(9, 24, 'There is no node "nroth".', "Did you mean north?"),
    ],
  });
});

test.each([
  [
    "4:17: The routes to hq form a loop: a -> b -> a.",
    "a-b b-hq a-hq",
    { a: routes({ hq: "b" }), b: routes({ hq: "a" }) },
  ],
  [
    "4:17: The routes to hq form a loop: a -> b -> a.",
    "a-b b-hq a-hq",
    { a: routes({ hq: ["b", "hq"] }), b: routes({ hq: ["a", "hq"] }) },
  ],
  ["3:26: c is not a neighbour of a.", "a-b b-c", { a: routes({ c: ["b", "c"] }) }],
  ["3:26: b is in this route twice.", "a-b", { a: routes({ b: ["b", "b"] }) }],
  ["c is a leaf", "a-b a-c b-d c-d", { a: routes({ d: ["b", "c"] }), c: { transit: false } }],
  ["is a backup in only one of its declarations", "a-b b~a", {}],
  ["a routes hq through b, from where every way loops back or ends.", "b-a a-hq", { a: routes({ hq: "b" }) }],
  ["c is not a neighbour of a. Route through one that is (b)", "a-b b-c", { a: routes({ c: "c" }) }],
  ["a has a route through itself.", "a-b", { a: routes({ b: "a" }) }],
  ['There is no node "hqq". Did you mean hq?', "a-hq", { a: routes({ "*": "hqq" }) }],
  ['"shop-*" matches no node.', "a-b", { a: routes({ "shop-*": "b" }) }],
  ["b is a leaf", "a-b b-c a-c", { a: routes({ c: "b" }), b: { transit: false } }],
  ["4:3: There is no way from a to c, and no way back: b lies between", "a-b b-c", { b: { transit: false } }],
  ["There is no way from x and y to a, b and c", "a-b b-c x-y", {}],
])("one line says: %s", (expected, links, settings) => {
  expect(mistakesIn(networkText(links, settings))).toEqual([expect.stringContaining(expected)]);
});

test("a route may name a leaf as the way to that leaf", () => {
  expect(mistakesIn(networkText("a-b", { a: routes({ "*": "b" }), b: { transit: false } }))).toEqual([]);
});

test("stores that were left unlinked take one line between them", () => {
  const text = retailText(75).split("\n").slice(0, -1).join("\n");
  expect(mistakesIn(text)).toEqual([
    expect.stringContaining("from store-226, store-227, store-228 and 72 more to hq,"),
  ]);
});

test("a chain may be as long as the hop limit, and no longer", () => {
  const chain = (nodes) =>
    networkText(Array.from({ length: nodes - 1 }, (_, n) => `n${n}-n${n + 1}`).join(" "));
  expect(mistakesIn(chain(MAX_HOPS))).toEqual([]);
  expect(mistakesIn(chain(MAX_HOPS + 1))).toEqual([expect.stringContaining(`passes ${MAX_HOPS + 1} nodes`)]);
});
