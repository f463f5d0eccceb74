import { expect, test } from "vitest";
import { parseAddress } from "../../src/model/address.js";
import { traceTree } from "../../src/routing/explain/trace-tree.js";
import { parseTopology } from "../../src/topology/load-topology.js";
import { networkText, retailText } from "./networks.js";

const subscriber = (subscribe) => ({ queues: { q: { subscribe } } });

const diamond = parseTopology(
  `${networkText("a-b a-c b-d c-d d-e", {
    c: subscriber({ topic: "t", where: "priority > 4" }),
    d: subscriber("t.**"),
    e: subscriber(["t", "*"]),
  })}
lists: { l: [q@e, topic:t, x@b] }
rules:
  r: { cases: [{ where: priority > 4, to: x@b }, { where: priority > 2, to: x@c }], otherwise: x }
  strict: { cases: [{ where: priority > 4, to: x@b }] }`,
  "t.yaml",
);

/** Each node with its queues, and in brackets those that it passes copies to. */
function sketch({ node, deliveries, branches }) {
  const below = branches.map(({ tree }) => sketch(tree)).join(", ");
  return [node, ...deliveries.map(({ queue }) => queue), ...(below ? [`(${below})`] : [])].join(" ");
}

test.each([
  ["topic:t", undefined, "a (c q@c, b (d q@d (e q@e)))"],
  ["topic:t", false, "a (c, b (d q@d (e q@e)))"],
  ["topic:no.one", undefined, "a"],
  ["list:l", true, "a (b x@b (d q@d (e q@e)), c q@c)"],
  ["x@*", undefined, "a x@a (b x@b (d x@d (e x@e)), c x@c)"],
  ["rule:r", true, "a (b x@b)"],
  ["rule:r", false, "a x@a"],
  ["rule:r", undefined, "a x@a (b x@b, c x@c)"],
])("%s, with expressions that are %s, goes %s", (address, verdict, expected) => {
  expect(sketch(traceTree(diamond, "a", parseAddress(address), () => verdict))).toBe(expected);
});

test.each([
  ["rule:strict", "NO_MATCH"],
  ["list:absent", "NOT_FOUND"],
  ["x@z*", "UNKNOWN_NODE"],
])("%s is refused as a node would refuse it", (address, code) => {
  expect(() => traceTree(diamond, "a", parseAddress(address), () => false)).toThrow(
    expect.objectContaining({ code }),
  );
});

test("a message for 300 stores leaves the hub as a copy for each region", () => {
  const root = traceTree(
    parseTopology(retailText(75), "t.yaml"),
    "hq",
    parseAddress("q@store-*"),
    () => true,
  );
  expect(root.branches.map(({ hop, tree }) => [hop.queue, tree.destinations])).toEqual(
    [1, 2, 3, 4].map((region) => [`to_r${region}@hq`, 75]),
  );
});
