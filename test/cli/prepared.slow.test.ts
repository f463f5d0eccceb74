import { afterAll, expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { expectPageWorks } from "../docs/page.js";
import { cleanUp, Sites, until } from "../support/processes.js";

afterAll(cleanUp);

test("the examples of transactions print what the page shows", async () => {
  await expectPageWorks("docs/transactions.md", ["hopmq up > up.log 2>&1 &"]);
});

test("an operator finds parked transactions after kill -9, and decides them", async () => {
  const sites = await Sites.create("mq1");
  await sites.start("mq1");
  const mq = await connect(sites.address("mq1"));
  const prepare = (body: string, producer: string) =>
    mq.prepare({ to: "orders", body }, { producer, checkAfter: 1 });
  const [yes, no, other] = await Promise.all([
    prepare("yes", "shop"),
    prepare("no", "shop"),
    prepare("", "other"),
  ]);
  mq.onCheck("shop", () => "unknown");
  await until(async () => (await sites.json("-n mq1 prepared list --parked")).length === 2);
  await mq.close();
  await sites.kill("mq1");
  await sites.start("mq1");
  const run = (words: string) => sites.run(`-n mq1 prepared ${words}`);

  expect((await run("ls")).stdout).toMatch(new RegExp(`${yes.id} +shop +\\S+Z +15 +parked +1 +orders\n`));
  expect(await sites.json("-n mq1 prepared list --producer other")).toMatchObject([
    { id: other.id, state: "undecided", checks: 0, nextCheckMs: 0, addresses: ["orders"] },
  ]);
  expect(await run(`rollback ${no.id}`)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Add --yes"),
  });
  expect((await run(`rollback ${yes.id} --dry-run`)).stdout).toBe("Would roll back 1 transaction.\n");
  expect((await run(`rollback ${no.id} --yes`)).stdout).toBe("Rolled back 1 transaction.\n");
  expect(await run(`commit ${no.id} ${yes.id}`)).toMatchObject({
    status: 4,
    stdout: "Committed 1 transaction.\n",
    stderr: expect.stringContaining(`${no.id}: The transaction has been rolled back`),
  });
  expect(await sites.json(`-n mq1 prepared commit ${yes.id}`)).toEqual([
    { id: yes.id, changed: false, refusal: null },
  ]);
  expect((await run("commit 17")).status).toBe(2);
  expect((await sites.run("-n mq1 receive orders --follow --wait 200ms")).stdout).toBe("yes\n");
});
