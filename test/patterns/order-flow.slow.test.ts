import { spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { expectPageWorks } from "../docs/page.js";
import { ROOT } from "../package/shell.js";
import { Dice } from "../simulation/dice.js";
import { cleanUp, Sites, until } from "../support/processes.js";

const SITES = ["shop", "hq", "warehouse"];
const STOCK = { tea: [260, "tea A1"], jam: [340, "jam B7"] } as const;
const BURST = 10;
const IN_FLIGHT = 80;

const programs = new Map<string, ChildProcess>();

async function kill(site: string) {
  const program = programs.get(site)!;
  if (program.kill("SIGKILL")) await once(program, "exit");
}

afterAll(async () => {
  await Promise.all([...programs.keys()].map(kill));
  await cleanUp();
});

test("the examples of patterns print what the page shows", async () => {
  await expectPageWorks("docs/patterns.md", [
    "hopmq up > up.log 2>&1 &",
    "ln -s node_modules/hopmq/docs/examples/order-flow .",
  ]);
});

test("the order flow ships each order once, while each program and each node gets kill -9", async () => {
  const dice = new Dice("order flow");
  const sites = await Sites.create("shop - hq, warehouse - hq");
  await sites.start(...SITES);
  let complaints = "";
  const launch = (site: string) => {
    const env = { ...process.env, HOPMQ_NODE: sites.address(site) };
    const program = spawn(process.execPath, [join(ROOT, `docs/examples/order-flow/${site}.js`)], { env });
    program.stderr.on("data", (text) => (complaints += text));
    programs.set(site, program);
  };
  SITES.forEach(launch);
  const shop = await connect(sites.address("shop"));
  const statuses: { id: string }[] = [];
  const seen = new Set<string>();
  shop.consume("statuses", (message) => {
    // The test's own consumer can get a message again. One that was doubled has another id.
    if (!seen.has(message.id)) statuses.push(message.json());
    seen.add(message.id);
  });

  const expected: object[] = [];
  const placeOrders = () =>
    Array.from({ length: BURST }, () => {
      const id = String(expected.length);
      const skus = Array.from({ length: dice.between(1, 4) }, () => dice.pick(["tea", "jam"] as const));
      const cents = skus.reduce((sum, sku) => sum + STOCK[sku][0], 0);
      expected.push({ id, status: "shipped", cents, parcel: skus.map((sku) => STOCK[sku][1]) });
      return [shop.send("till", { id, skus }), shop.send("fulfilment@hq", { id }, { type: "paid" })];
    }).flat();

  for (const victim of ["program", "node"]) {
    for (const site of SITES) {
      // A steady stream, so that there are orders at every stage when the blow falls.
      for (let bursts = dice.between(10, 20); bursts > 0; bursts--) {
        await until(() => complaints !== "" || expected.length - statuses.length < IN_FLIGHT);
        await Promise.all(placeOrders());
      }
      await (victim === "program" ? kill(site) : sites.kill(site));
      if (victim === "program") launch(site);
      else await sites.start(site);
    }
  }

  await until(() => statuses.length >= expected.length, 120_000);
  const busy = async (site: string) =>
    (await sites.json(`-n ${site} queue list`)).filter(
      ({ name, depth }: { name: string; depth: number }) =>
        depth > 0 && !/\.(state|timers)@|^journal@/.test(name),
    );
  await until(async () => (await Promise.all(SITES.map(busy))).flat().length === 0);
  await shop.close();
  expect(statuses.sort((a, b) => Number(a.id) - Number(b.id))).toEqual(expected);
  expect(await sites.depth("journal@shop")).toBe(expected.length);
  expect(complaints).toBe("");
});
