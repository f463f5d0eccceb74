import fc from "fast-check";
import { expect, test } from "vitest";
import { affinityAmong, Rotas } from "../../src/routing/addresses/shares.js";
import { numbered } from "../support/messages.js";

const queuesOf = (weights: number[]) =>
  weights.map((weight, index) => ({ node: `n${index}`, queue: "q", weight }));

test("after each whole round, every queue has had exactly its weight, however the bursts fell", () => {
  const weights = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 6 });
  const property = fc.property(weights, fc.array(fc.integer({ min: 1, max: 50 })), (given, bursts) => {
    const [rotas, total] = [new Rotas(), given.reduce((a, b) => a + b)];
    const sent = bursts.reduce((a, b) => a + b, 0);
    const rounds = Math.ceil(sent / total);
    const shares = [...bursts, rounds * total - sent].map((count) =>
      rotas.share("s", queuesOf(given), count),
    );
    const had = given.map((_, index) => shares.reduce((sum, share) => sum + share[index]!, 0));
    expect(had).toEqual(given.map((weight) => weight * rounds));
  });
  fc.assert(property, { seed: 1 });
});

test("when a heavy queue goes, the rest take turns from the next message on", () => {
  for (const before of [1, 400, 600, 1001]) {
    const [rotas, queues] = [new Rotas(), queuesOf([1, 1, 1000])];
    rotas.share("s", queues, before);
    expect(rotas.share("s", queues.slice(0, 2), 100), `after ${before}`).toEqual([50, 50]);
  }
});

test("keys are spread by weight", () => {
  const placeOf = affinityAmong(queuesOf([1, 2, 5]));
  const nodes = numbered(8000).map((key) => placeOf(`customer-${key}`).node);
  const thousands = ["n0", "n1", "n2"].map((node) => nodes.filter((each) => each === node).length / 1000);
  expect(thousands).toEqual([1, 2, 5].map((weight) => expect.closeTo(weight, 0.5)));
});

test("a queue that goes moves only its own keys, and the order of the queues moves none", () => {
  const queues = queuesOf([1, 3, 1, 2]);
  const [before, after] = [affinityAmong(queues), affinityAmong(queues.slice(1).reverse())];
  const moved = numbered(2000).filter((key) => before(key) !== after(key));
  expect(new Set(moved.map((key) => before(key).node))).toEqual(new Set(["n0"]));
});

test("every release gives a key the same queue", () => {
  const placeOf = affinityAmong(queuesOf([1, 1, 2]));
  expect(
    numbered(24)
      .map((key) => placeOf(key).node.slice(1))
      .join(""),
  ).toMatchInlineSnapshot(`"012120212012202202212212"`);
});
