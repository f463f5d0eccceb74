import { expect, test } from "vitest";
import { Ranges } from "../../src/model/ranges.js";
import type { Range } from "../../src/model/ranges.js";
import type { Polls } from "../../src/node/confirmation/polls.js";
import { search } from "../../src/node/confirmation/search.js";

const flow = { origin: "s1", run: "run", node: "hq", queue: "sales", priority: 4 };
const FIRST = [{ start: 1, end: 2 }];

/** Searches for numbers 1 and 2 by way of r1, with r2 off the route. A node for which `reply` has nothing is silent. */
async function searchWith(reply: (node: string, again: boolean) => Range[] | undefined) {
  const asked: string[] = [];
  const polls: Pick<Polls, "inquire"> = {
    inquire(nodes, { id, numbers }) {
      const again = numbers.length === 0;
      asked.push(...nodes);
      const findings = [...nodes].flatMap((node) => {
        const seen = reply(node, again);
        return seen ? [[node, { kind: "finding", id, seen, again }] as const] : [];
      });
      return Promise.resolve(new Map(findings));
    },
  };
  const numbers = new Ranges([{ start: 1, end: 3 }]);
  const carriers = () => ["r1", "r2"];
  const outcome = await search(polls, { id: "id", flow, numbers, way: ["r1"], carriers, waitMs: 1 });
  return { asked, nowhere: outcome?.nowhere.toString(), silent: outcome?.silent };
}

test("a message that moves to a node which has already looked is not missed", async () => {
  const outcome = await searchWith((node, again) => (node === "r1" && again ? FIRST : []));
  expect(outcome).toMatchObject({ nowhere: "2", silent: [] });
});

test("a node that forgets its watch counts as silent", async () => {
  const forgetful = (name: string) => searchWith((node, again) => (node === name && again ? undefined : []));
  expect(await forgetful("r2")).toMatchObject({ nowhere: "1-2", silent: ["r2"] });
  expect(await forgetful("r1")).toMatchObject({ nowhere: undefined });
});

test("what is still at its origin troubles nobody else", async () => {
  expect(await searchWith(() => [{ start: 1, end: 3 }])).toMatchObject({ asked: ["s1"], nowhere: undefined });
});
