// An order service. Each order that it stores is announced to billing, and no other, whenever either process dies.
// It reads orders from standard input, a line each: "CUSTOMER CENTS". docs/transactions.md explains it.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { connect } from "hopmq";
import pg from "pg";

const { DATABASE_URL, HOPMQ_NODE = "127.0.0.1:7400", CHECK_AFTER = "6s" } = process.env;

const LOCK_NOT_AVAILABLE = "55P03";

const orders = new pg.Pool({ connectionString: DATABASE_URL });
// Checks wait for locks. With a pool of their own they cannot take the connections that orders need.
const checks = new pg.Pool({ connectionString: DATABASE_URL, max: 2, lock_timeout: 1000 });
for (const pool of [orders, checks]) pool.on("error", (error) => console.error(error.message));

await orders.query(`
  CREATE TABLE IF NOT EXISTS orders (id uuid PRIMARY KEY, customer text NOT NULL, cents integer NOT NULL CHECK (cents > 0));
  CREATE TABLE IF NOT EXISTS outcomes (id text PRIMARY KEY, outcome text NOT NULL, at timestamptz NOT NULL DEFAULT now());
`);

/**
 * "There is no such order" does not mean "rollback": its transaction may be open, or may not have begun. So this does not
 * look. It tries to write the outcome, under the key that the order's transaction writes too, and only one of them can.
 */
async function outcomeOf(id) {
  try {
    const { rows } = await checks.query(
      `INSERT INTO outcomes (id, outcome) VALUES ($1, 'rollback')
       ON CONFLICT (id) DO UPDATE SET outcome = outcomes.outcome RETURNING outcome`,
      [id],
    );
    return rows[0].outcome;
  } catch (error) {
    if (error.code === LOCK_NOT_AVAILABLE) return "unknown";
    throw error;
  }
}

async function store(order, preparedId) {
  const db = await orders.connect();
  try {
    await db.query("BEGIN");
    // This fails if a check has been here first, and from now on makes checks wait.
    await db.query("INSERT INTO outcomes (id, outcome) VALUES ($1, 'commit')", [preparedId]);
    await db.query("INSERT INTO orders VALUES ($1, $2, $3)", [order.id, order.customer, order.cents]);
    await db.query("COMMIT");
    db.release();
  } catch (error) {
    // Closing the connection rolls back whatever is open.
    db.release(true);
    throw error;
  }
}

async function placeOrder(order) {
  const prepared = await mq.prepare([{ to: "invoices@hq", body: order }], {
    producer: "shop",
    checkAfter: CHECK_AFTER,
  });
  try {
    await store(order, prepared.id);
  } catch (error) {
    // A COMMIT whose answer was lost has happened all the same, so even now only the database can tell.
    const outcome = await outcomeOf(prepared.id);
    if (outcome === "rollback") await prepared.rollback();
    if (outcome !== "commit") throw error;
  }
  // The order stands. If the node cannot be told now, it will ask.
  await prepared.commit().catch((error) => console.error(error.message));
}

const mq = await connect(HOPMQ_NODE, { name: "shop" });
await mq.onCheck("shop", ({ id }) => outcomeOf(id)).ready;
console.log("open");

for await (const line of createInterface({ input: process.stdin })) {
  const [customer, cents] = line.trim().split(/\s+/);
  const order = { id: randomUUID(), customer, cents: Number(cents) };
  await placeOrder(order).then(
    () => console.log(`placed ${order.id}`),
    (error) => console.log(`failed: ${error.message}`),
  );
}
await mq.close();
await Promise.all([orders.end(), checks.end()]);
