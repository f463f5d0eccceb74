import { expect, test } from "vitest";
import { parseAddress } from "../../src/model/address.js";
import { Chooser } from "../../src/routing/addresses/chooser.js";
import { Directory } from "../../src/routing/directory/directory.js";
import { Resolver } from "../../src/routing/addresses/resolve.js";
import { parseTopology } from "../../src/topology/load-topology.js";
import { networkText } from "./networks.js";

const wheres = Array.from({ length: 100 }, (_, n) => `body.n == ${n}`);
const subscribe = wheres.map((where) => ({ topic: "t", where, group: "g" }));
const rules = { r: { cases: wheres.map((where) => ({ where, to: "q@b" })) } };
const topology = parseTopology(
  `${networkText("a-b", { b: { queues: { q: { subscribe } } } })}\nrules: ${JSON.stringify(rules)}`,
  "t.yaml",
);

test.each(["rule:r", "topic:t"])("resolving %s can pause after every expression", (address) => {
  const outlook = { topology, network: topology, directory: new Directory(topology), node: "a" };
  const chooser = new Chooser(outlook, { isLinked: () => true, costTo: () => 1, isFull: () => false });
  const resolver = new Resolver(outlook, chooser, () => undefined);
  const messages = { bodies: [Buffer.from('{"n": 99}'), Buffer.from('{"n": 99}')], properties: [] };
  const work = resolver.resolve(parseAddress(address), {
    origin: "a",
    priority: 4,
    messages,
    request: false,
  });
  let [pauses, piece] = [0, work.next()];
  for (; !piece.done; piece = work.next()) pauses++;
  expect(piece.value).toMatchObject([{ start: 0, end: 2, way: { legs: [{ node: "b" }] } }]);
  expect(pauses).toBeGreaterThanOrEqual(2 * wheres.length);
});
