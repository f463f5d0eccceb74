import { createHash } from "node:crypto";
import type { Connection, Statement } from "./connection.js";

/** "hopm". Ours are the advisory locks with this first key. The second is a store's table, or 0 to create one. */
const LOCK_CLASS = 0x686f706d;

/** An index takes about 2,700 bytes. So a longer key is indexed by its head, which keeps the order, and a digest. */
const HEAD_BYTES = 2000;
const HEAD = `substr(given.key, 1, ${HEAD_BYTES})`;
const DIGEST = `CASE WHEN length(given.key) > ${HEAD_BYTES} THEN sha256(given.key) ELSE '' END`;

/** A scan brings values up to this size with their keys. It fetches others by key, to bound its memory. */
const INLINE_BYTES = 4096;

/** Each node has a schema of its own. It is named in ASCII and within 63 bytes, whatever the node is called. */
export function schemaOf(node: string): string {
  if (/^[a-z0-9_]{1,40}$/.test(node)) return `hopmq_${node}`;
  const likeness = node.toLowerCase().replace(/[^a-z0-9]+/g, "_");
  return `hopmq_${likeness.slice(0, 40)}_${createHash("sha256").update(node).digest("hex").slice(0, 12)}`;
}

/** Returns whether the tables are there. */
export async function findTables(connection: Connection, schema: string): Promise<boolean> {
  const text = "SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'records'";
  return (await connection.ask({ text }, schema)).length > 0;
}

/** Two processes may start at the same moment. */
export async function createTables(connection: Connection, schema: string): Promise<void> {
  await connection.ask({ text: `SELECT pg_advisory_lock(${LOCK_CLASS}, 0)` });
  if (!(await findTables(connection, schema))) {
    // IF NOT EXISTS would want the right to create a schema even if an administrator has made this one.
    const made = await connection.ask({ text: "SELECT FROM pg_namespace WHERE nspname = $1" }, schema);
    await connection.ask({
      text: `
        ${made.length > 0 ? "" : `CREATE SCHEMA ${schema};`}
        CREATE TABLE ${schema}.records (
          head bytea, digest bytea, key bytea NOT NULL, value bytea NOT NULL, PRIMARY KEY (head, digest)
        ) WITH (autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);
        -- Compressing a block costs more than writing it.
        ALTER TABLE ${schema}.records ALTER value SET STORAGE EXTERNAL;
        CREATE TABLE ${schema}.tenure (epoch bigint PRIMARY KEY);
        INSERT INTO ${schema}.tenure VALUES (0);
        CREATE SEQUENCE ${schema}.pulse;`,
    });
  }
  await connection.ask({ text: `SELECT pg_advisory_unlock(${LOCK_CLASS}, 0)` });
}

export type Statements = Readonly<
  Record<
    "lock" | "begin" | "beat" | "watch" | "evict" | "read" | "write" | "check" | "list" | "size" | "vacuum",
    Statement
  >
>;

/** Those that take an epoch as $1 do nothing, and give no row, once a later one has begun. */
export function statementsFor(schema: string): Statements {
  const table = `'${schema}.records'::regclass::oid`;
  const inTenure = `FROM ${schema}.tenure WHERE epoch = $1`;
  // Not a join. One that is planned while the table is empty may go through every row for each key.
  const lookUp = (column: string): string =>
    `(SELECT ${column} FROM ${schema}.records WHERE (head, digest) = (${HEAD}, ${DIGEST}))`;
  const holder = `
    FROM pg_locks, ${schema}.pulse
    WHERE locktype = 'advisory' AND granted AND (classid, objid, objsubid) = (${LOCK_CLASS}, ${table}, 2)
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
  return {
    lock: { text: `SELECT pg_try_advisory_lock(${LOCK_CLASS}, ${table}::int)` },
    begin: { text: `UPDATE ${schema}.tenure SET epoch = epoch + 1 RETURNING epoch` },
    // A sequence leaves nothing to vacuum. Nor need a beat wait for a disk or a replica.
    beat: {
      name: "beat",
      text: `SELECT nextval('${schema}.pulse'), set_config('synchronous_commit', 'off', true) ${inTenure}`,
      // By then a standby has taken over, and the callers of a holder that is cut off should be let go.
      deadlineMs: 5000,
    },
    watch: { name: "watch", text: `SELECT pid, last_value ${holder}`, deadlineMs: 10_000 },
    evict: { text: `SELECT pg_terminate_backend(pid) ${holder} AND pid = $1 AND last_value = $2` },
    read: {
      name: "read",
      text: `
        SELECT place::int, ${lookUp("value")}
        FROM unnest($2::bytea[]) WITH ORDINALITY given (key, place)
        WHERE EXISTS (SELECT ${inTenure})`,
    },
    write: {
      name: "write",
      text: `
        WITH held AS (SELECT ${inTenure} FOR SHARE),
        deleted AS (
          DELETE FROM ${schema}.records
          WHERE ctid = ANY (ARRAY(SELECT ${lookUp("ctid")} FROM held, unnest($2::bytea[]) given (key)))
        ),
        put AS (
          INSERT INTO ${schema}.records
          SELECT ${HEAD}, ${DIGEST}, key, value FROM held, unnest($3::bytea[], $4::bytea[]) given (key, value)
          ON CONFLICT (head, digest) DO UPDATE SET value = excluded.value
        )
        SELECT FROM held`,
    },
    check: { name: "check", text: `SELECT ${inTenure}` },
    // No UTF-8 has the byte ff.
    list: {
      text: `
        DECLARE listing NO SCROLL CURSOR FOR
        SELECT key, length(value), CASE WHEN length(value) <= ${INLINE_BYTES} THEN value END
        FROM ${schema}.records
        WHERE head BETWEEN substr($1::bytea, 1, ${HEAD_BYTES}) AND $1 || decode('ff', 'hex')
          AND substr(key, 1, length($1)) = $1
        ORDER BY head, key`,
    },
    size: {
      name: "size",
      text: `
        SELECT pg_relation_size(oid) + pg_relation_size(reltoastrelid) + pg_indexes_size(oid)
        FROM pg_class WHERE oid = ${table} AND EXISTS (SELECT ${inTenure})`,
    },
    vacuum: { text: `VACUUM ${schema}.records`, deadlineMs: Infinity },
  };
}

const BYTEA_OID = 17;

/** A `bytea[]` in the server's binary form. The driver would spell it out in hex, at twice the size. */
export function byteaArray(items: readonly (string | Uint8Array)[]): Buffer {
  const [dimensions, hasNulls, firstIndex] = [1, 0, 1];
  const header = [dimensions, hasNulls, BYTEA_OID, items.length, firstIndex];
  const size = items.reduce((sum, item) => sum + 4 + Buffer.byteLength(item), 4 * header.length);
  const array = Buffer.allocUnsafe(size);
  let offset = header.reduce((at, field) => array.writeInt32BE(field, at), 0);
  for (const item of items) {
    const bytes = typeof item === "string" ? Buffer.from(item) : item;
    offset = array.writeInt32BE(bytes.length, offset);
    array.set(bytes, offset);
    offset += bytes.length;
  }
  return array;
}
