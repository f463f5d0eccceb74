import { fork } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { TransactionService } from "../../src/gen/hopmq/v1/transaction_pb.js";
import { systemClock } from "../../src/model/clock.js";
import { parseEndpoint } from "../../src/model/endpoint.js";
import { grpcNetwork } from "../../src/transport/grpc-network.js";
import { call } from "../../src/transport/unary.js";
import { Postgres, WITHOUT_POSTGRES } from "../support/postgres.js";
import { cleanUp, Sites, until } from "../support/processes.js";

const path = (file: string) => fileURLToPath(new URL(file, import.meta.url));

/** One of the example's two programs, unchanged but for where halt.js stops it. */
class Program {
  #child!: ChildProcess;
  #said: unknown[] = [];
  output = "";

  constructor(
    readonly name: string,
    readonly env: Record<string, string>,
  ) {}

  async start(haltAt = "") {
    this.#said = [];
    this.output = "";
    this.#child = fork(path(`../../docs/examples/orders/${this.name}.js`), {
      execArgv: ["--import", path("halt.js")],
      env: { ...process.env, ...this.env, HALT_AT: haltAt },
      stdio: ["pipe", "pipe", "inherit", "ipc"],
    });
    this.#child.on("message", (message) => this.#said.push(message));
    this.#child.stdout!.on("data", (text) => (this.output += text));
    await until(() => this.output.includes("open"));
  }

  async haltAt(step: string) {
    this.#child.send({ haltAt: step });
    await this.says("armed");
  }

  async says(word: string) {
    await until(() => this.#said.includes(word));
    this.#said = this.#said.filter((said) => said !== word);
  }

  goOn() {
    this.#child.send("go on");
  }

  type(line: string) {
    this.output = "";
    this.#child.stdin!.write(`${line}\n`);
  }

  answer() {
    return until(() => /^(placed|failed).*\n/m.exec(this.output)?.[1]);
  }

  async kill() {
    if (this.#child.kill("SIGKILL")) await once(this.#child, "exit");
  }
}

describe.skipIf(WITHOUT_POSTGRES)("the example of orders and billing", { timeout: 60_000 }, () => {
  let postgres: Postgres;
  let sites: Sites;
  let shop: Program;
  let billing: Program;
  const databases = { shop: "", billing: "" };
  let customers = 0;

  const target = (node: string) => ({
    network: grpcNetwork,
    clock: systemClock,
    endpoint: parseEndpoint(sites.address(node)),
    timeoutMs: 10_000,
  });
  const undecided = async () =>
    (await call(target("shop"), TransactionService.method.listPrepared, {})).transactions;
  const isEmpty = async (node: string) =>
    (await call(target(node), AdminService.method.listQueues, {})).queues.every(({ depth }) => depth === 0n);

  async function crash(node: string) {
    await sites.kill(node);
    await sites.start(node);
  }

  /** Types an order for a new customer, and returns that once `program` has come to `step`. */
  async function orderUpTo(program: Program, step: string, cents = 100) {
    const customer = `customer-${++customers}`;
    await program.haltAt(step);
    shop.type(`${customer} ${cents}`);
    await program.says("halted");
    return customer;
  }

  /** Waits until nothing is on its way, compares the two databases, and says whether the customer has an order. */
  async function compare(customer: string) {
    await until(async () => (await undecided()).length === 0 && (await isEmpty("shop")) && isEmpty("hq"));
    const rows = (database: keyof typeof databases, sql: string) =>
      postgres.query<{ customer: string }>(`${sql} ORDER BY 1`, [], databases[database]);
    const orders = await rows("shop", "SELECT id, customer, cents FROM orders");
    expect(await rows("billing", "SELECT order_id AS id, customer, cents FROM invoices")).toEqual(orders);
    expect(await rows("billing", "SELECT customer, cents FROM balances")).toEqual(
      await rows("shop", "SELECT customer, sum(cents) AS cents FROM orders GROUP BY 1"),
    );
    return orders.some((order) => order.customer === customer);
  }

  beforeAll(async () => {
    [postgres, sites] = await Promise.all([Postgres.create(), Sites.create("shop - hq")]);
    databases.shop = await postgres.createDatabase();
    databases.billing = await postgres.createDatabase();
    await sites.start("shop", "hq");
    const env = (name: keyof typeof databases, node: string) => ({
      DATABASE_URL: postgres.url(databases[name]),
      HOPMQ_NODE: sites.address(node),
      CHECK_AFTER: "400ms",
    });
    shop = new Program("shop", env("shop", "shop"));
    billing = new Program("billing", env("billing", "hq"));
    await Promise.all([shop.start(), billing.start()]);
  }, 60_000);

  afterAll(async () => {
    await Promise.all([shop?.kill(), billing?.kill()]);
    await Promise.all([cleanUp(), postgres?.destroy()]);
  });

  // Whether the order must then exist. Where that is not given it may go either way, but alike in both databases.
  const STEPS: [step: string, afterServiceDies?: boolean, afterNodeDies?: boolean][] = [
    ["before prepare", false],
    ["during prepare", false],
    ["after prepare", false],
    ["after BEGIN", false],
    ["after the outcome", false, true],
    ["after the order", false, true],
    ["during COMMIT", undefined, true],
    ["after COMMIT", true, true],
    ["during commit", true, true],
    ["after commit", true, true],
  ];

  test.each(STEPS)("the service is killed %s", async (step, ...[mustExist]) => {
    const customer = await orderUpTo(shop, step);
    await shop.kill();
    await shop.start();
    const exists = await compare(customer);
    expect(exists).toBe(mustExist ?? exists);
  });

  test.each(STEPS)("its node is killed %s", async (step, ...[, mustExist]) => {
    const customer = await orderUpTo(shop, step);
    await crash("shop");
    shop.goOn();
    const isPlaced = (await shop.answer()) === "placed";
    expect(await compare(customer)).toBe(isPlaced);
    expect(isPlaced).toBe(mustExist ?? isPlaced);
  });

  test.each([
    ["the service", "after prepare", false],
    ["the service", "after COMMIT", true],
    ["its node", "after prepare", false],
    ["its node", "after COMMIT", true],
  ])("%s is killed while a check is answered, on an order left %s", async (victim, step, mustExist) => {
    const customer = await orderUpTo(shop, step);
    await shop.kill();
    await shop.start("after the check");
    await shop.says("halted");
    if (victim === "its node") await crash("shop").then(() => shop.goOn());
    else await shop.kill().then(() => shop.start());
    expect(await compare(customer)).toBe(mustExist);
  });

  test("the service is killed before it can roll back an order that the database refused", async () => {
    const customer = await orderUpTo(shop, "before rollback", -1);
    await shop.kill();
    await shop.start();
    expect(await compare(customer)).toBe(false);
  });

  test("a check that comes while the database transaction is open waits for it", async () => {
    const customer = await orderUpTo(shop, "before COMMIT");
    await until(async () => (await undecided())[0]?.checks);
    shop.goOn();
    expect(await shop.answer()).toBe("placed");
    expect(await compare(customer)).toBe(true);
  });

  test("a check that comes before the database transaction has begun keeps it from committing", async () => {
    const customer = await orderUpTo(shop, "after prepare");
    await until(async () => (await undecided()).length === 0);
    shop.goOn();
    expect(await shop.answer()).toBe("failed");
    expect(await compare(customer)).toBe(false);
  });

  test.each(
    ["before the invoice", "after the invoice", "during ack"].flatMap((step) => [
      ["billing", step],
      ["billing's node", step],
    ]),
  )("%s is killed %s", async (victim, step) => {
    const customer = await orderUpTo(billing, step);
    if (victim === "billing") await billing.kill().then(() => billing.start());
    else await crash("hq").then(() => billing.goOn());
    expect(await compare(customer)).toBe(true);
  });
});
