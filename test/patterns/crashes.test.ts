import { expect } from "vitest";
import type { Client } from "../../src/client/index.js";
import * as p from "../../src/patterns/index.js";
import { MINUTE, story } from "../scenarios/story.js";
import { Dice } from "../simulation/dice.js";
import { bodiesOf, keysKept, processOn } from "./support.js";

const FIRST_SEED = Number(process.env.HOPMQ_PATTERNS_FIRST ?? 0);
const SEEDS = Number(process.env.HOPMQ_PATTERNS_SEEDS ?? 2);
const ORDERS = 24;
const CUSTOMERS = 3;

interface Order {
  id: number;
  lines: number[];
}

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

/** Every pattern that has a state, in a row. Each order has to leave as one receipt, and count once in one total. */
function startFlow(mq: Client, onError: (error: unknown) => void): void {
  const options = { onError, prefetch: 8 };
  const timeout = "3h";
  p.pipeline<Order>(mq, "orders", options)
    .pipe(p.dynamicRouter(() => "all"))
    .to("unrouted");
  p.pipeline<Order>(mq, "routed", options)
    .pipe(p.wireTap("audit"))
    .pipe(p.checkIn("luggage", (order) => order, { timeout }))
    .pipe(p.split(({ id, lines }) => lines.map((cents) => ({ id, cents }))))
    .via("lines")
    .pipe(p.aggregate({ timeout }))
    .pipe(
      p.checkOut("luggage", ({ items }, { id }: Order) => ({ id, lines: items.map(({ cents }) => cents) })),
    )
    .via("pricing")
    .pipe(
      p.composedProcessor<Order, number>(({ lines }) => lines.map((body) => ({ to: "double", body })), {
        timeout,
      }),
    )
    .pipe(
      p.translate(({ body: { id }, outcomes }) => ({
        id,
        cents: sum(outcomes.map(({ reply = NaN }) => reply)),
      })),
    )
    .via("priced")
    .pipe(p.resequence({ sequence: ({ id }) => id, first: 0, timeout }))
    .pipe(p.wireTap("receipts"))
    .via("accounts")
    .pipe(
      p.processManager({
        key: ({ id }) => id % CUSTOMERS,
        timeout: 1000,
        onMessage: (state: number[] = [], { cents }) => ({ state: [...state, cents] }),
        onTimeout: (state) => ({ state: undefined, pass: [state] }),
      }),
    )
    .to("statements");
  mq.reply("double", (request) => request.json<number>() * 2, { onError() {} });
}

for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
  story(
    `nothing is lost or doubled while processes and the node are killed, seed ${seed}`,
    "mq1",
    async (net) => {
      const dice = new Dice(seed);
      const errors: unknown[] = [];
      const orders = Array.from({ length: ORDERS }, (_, id) => ({
        id,
        lines: Array.from({ length: dice.between(1, 3) }, () => dice.between(1, 999)),
      }));
      let lives = 0;
      const spawn = async () => {
        const host = `life${lives++}`;
        net.network.shape(host, "mq1", { delayMs: dice.between(0, 3) });
        startFlow(await processOn(net, "mq1", host), (error) => errors.push(error));
        return host;
      };
      const hosts = [await spawn(), await spawn()];
      await net.send("mq1", "orders", [{ key: "all", to: "routed" }], { type: "hopmq.route", orderKey: "k" });

      for (const order of orders) {
        await net.send("mq1", "orders", [order], { orderKey: "k" });
        await net.pass(dice.scale(1, 400) + dice.random());
        const victim = dice.between(0, 1);
        const host = hosts[victim]!;
        const fault = dice.pick(["node", "process", "power", "pause", "none"]);
        if (fault === "node") await net.reboot("mq1");
        if (fault === "process" || fault === "power") {
          net.network.kill(host, { silently: fault === "power" });
          hosts[victim] = await spawn();
        }
        if (fault === "pause") {
          // It comes back believing that it still holds what the other has taken over.
          net.network.shape(host, "mq1", { delayMs: 35_000 });
          await net.pass(100);
          net.network.shape(host, "mq1", { delayMs: 1 });
        }
        if (fault === "power" || fault === "pause") await net.pass(dice.between(0, MINUTE));
      }

      const receipts = orders.map(({ id, lines }) => ({ id, cents: 2 * sum(lines) }));
      await bodiesOf(net, "receipts@mq1", ORDERS);
      await net.pass(3 * MINUTE);
      expect(await bodiesOf(net, "receipts@mq1", ORDERS)).toEqual(receipts);
      expect((await bodiesOf<Order>(net, "audit@mq1", ORDERS)).sort((a, b) => a.id - b.id)).toEqual(orders);
      const stated = (await bodiesOf<number[]>(net, "statements@mq1", 1)).flat();
      expect(stated.sort((a, b) => a - b)).toEqual(receipts.map(({ cents }) => cents).sort((a, b) => a - b));
      for (const queue of ["lines", "pricing", "accounts"]) expect(await keysKept(net, queue)).toEqual([]);
      for (const queue of ["orders", "lines", "pricing", "priced", "accounts"]) {
        const pages = (await net.peek(`${queue}.state@mq1`)).filter(({ type }) => type === "hopmq.page");
        expect(pages).toHaveLength(64);
      }
      expect([await net.waiting("luggage@mq1"), errors]).toEqual([[], []]);
    },
  );
}
