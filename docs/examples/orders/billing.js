// Bills each order once, however often its message is delivered. docs/transactions.md explains it.
import { connect } from "hopmq";
import pg from "pg";

const { DATABASE_URL, HOPMQ_NODE = "127.0.0.1:7410" } = process.env;

const db = new pg.Pool({ connectionString: DATABASE_URL });
db.on("error", (error) => console.error(error.message));

await db.query(`
  CREATE TABLE IF NOT EXISTS invoices (message_id text PRIMARY KEY, order_id uuid NOT NULL, customer text NOT NULL, cents integer NOT NULL);
  CREATE TABLE IF NOT EXISTS balances (customer text PRIMARY KEY, cents bigint NOT NULL);
`);

/** One statement, and so one transaction: the balance grows only if the message's id is new. */
async function bill(message) {
  const { id, customer, cents } = message.json();
  const { rowCount } = await db.query(
    `WITH fresh AS (INSERT INTO invoices VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING customer, cents)
     INSERT INTO balances SELECT * FROM fresh
     ON CONFLICT (customer) DO UPDATE SET cents = balances.cents + excluded.cents`,
    [message.id, id, customer, cents],
  );
  console.log(`${rowCount === 0 ? "already billed" : "billed"} ${id}`);
}

const mq = await connect(HOPMQ_NODE, { name: "billing" });
await mq.consume("invoices", bill, { onError: (error) => console.error(error.message) }).ready;
console.log("open");
