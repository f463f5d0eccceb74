import { readFile } from "node:fs/promises";
import { Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import type { DatabaseUrl } from "../../model/database-url.js";
import { HopmqError, messageOf } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";

const CONNECT_MS = 5000;
/** Long enough for the largest batch on a busy disk. */
const STATEMENT_MS = 60_000;
/** How long a closing connection waits to hear that the server has let go of its locks. */
const GOODBYE_MS = 1000;

/** What a session needs, whatever the server's or the user's defaults. One that a server lacks is passed over. */
const SETTINGS = {
  default_transaction_isolation: "read committed",
  bytea_output: "hex",
  client_min_messages: "warning",
  statement_timeout: "0",
  lock_timeout: "0",
  idle_session_timeout: "0",
  idle_in_transaction_session_timeout: "0",
  transaction_timeout: "0",
  // The server drops the sessions of a machine that has died, whose snapshots would hold back its vacuuming.
  tcp_keepalives_idle: "10",
  tcp_keepalives_interval: "5",
  tcp_keepalives_count: "4",
  // A plan is made once, often while the table is empty, and has to be by the key for the backlog to come.
  plan_cache_mode: "force_generic_plan",
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  enable_sort: "off",
  jit: "off",
};

/** Only `remote_apply` promises more than `on`. */
const SET_UP = `
  SELECT set_config(key, value, false) FROM json_each_text($1) WHERE current_setting(key, true) IS NOT NULL
  UNION ALL
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'`;

/** One with a `name` is prepared once on each connection. */
export interface Statement {
  readonly name?: string;
  readonly text: string;
  readonly deadlineMs?: number;
}

/** One session with the server. Its first failure is its last: it hangs up, and gives every call that error. */
export class Connection {
  readonly #url: DatabaseUrl;
  readonly #socket = new Socket();
  readonly #client: pg.Client;
  #failure: HopmqError | undefined;

  static async open(url: DatabaseUrl, purpose: string): Promise<Connection> {
    const connection = new Connection(url, purpose, await tlsOptions(url));
    await connection.#within(CONNECT_MS, connection.#client.connect());
    await connection.ask({ text: SET_UP, deadlineMs: CONNECT_MS }, JSON.stringify(SETTINGS));
    return connection;
  }

  private constructor(url: DatabaseUrl, purpose: string, ssl: ConnectionOptions | false) {
    this.#url = url;
    this.#client = new pg.Client({
      ...url.server,
      user: url.user,
      database: url.database,
      password: () => url.password() ?? Promise.reject(noPassword(url)),
      ssl,
      application_name: `hopmq ${purpose}`,
      stream: () => this.#socket,
      pipeline: true,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
    });
    this.#client.on("error", (error) => this.#fail(error));
    this.#client.on("notice", ({ routine, message }) => {
      // When its wait for a replica is cancelled, the server only warns, and then reports the commit as done.
      if (routine === "SyncRepWaitForLSN") this.#fail(new Error(message));
    });
  }

  get failure(): HopmqError | undefined {
    return this.#failure;
  }

  /** Runs a statement, after those that were asked before it, and returns its rows. */
  async ask<Row extends unknown[]>(statement: Statement, ...values: unknown[]): Promise<Row[]> {
    if (this.#failure) throw this.#failure;
    const { deadlineMs = STATEMENT_MS, ...query } = statement;
    const answer = this.#client.query<Row>({ ...query, values, rowMode: "array" });
    return (await this.#within(deadlineMs, answer)).rows;
  }

  async close(): Promise<void> {
    await this.#within(GOODBYE_MS, this.#client.end()).catch(() => {});
  }

  /** Hangs up at once. */
  abandon(reason: HopmqError): void {
    this.#fail(reason);
  }

  async #within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
    const giveUp = (): void => void this.#fail(new Error(`no answer within ${formatDuration(ms)}`));
    const timer = ms === Infinity ? undefined : setTimeout(giveUp, ms);
    try {
      const result = await work;
      if (this.#failure) throw this.#failure;
      return result;
    } catch (error) {
      throw this.#fail(error);
    } finally {
      clearTimeout(timer);
    }
  }

  #fail(error: unknown): HopmqError {
    this.#failure ??= explain(this.#url, error);
    this.#socket.destroy();
    return this.#failure;
  }
}

async function tlsOptions({ sslMode, sslFiles }: DatabaseUrl): Promise<ConnectionOptions | false> {
  if (sslMode === "disable") return false;
  const options: ConnectionOptions = {
    rejectUnauthorized: sslMode !== "require" || sslFiles.ca !== undefined,
    ...(sslMode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
  for (const part of ["ca", "cert", "key"] as const) {
    const path = sslFiles[part];
    if (path === undefined) continue;
    options[part] = await readFile(path).catch((error: unknown) => {
      const fault = `A file for the database's TLS cannot be read (${printable(messageOf(error))})`;
      throw new HopmqError("BAD_ARGUMENT", `${fault}. Check its path in the URL.`);
    });
  }
  return options;
}

function noPassword({ name }: DatabaseUrl): HopmqError {
  return new HopmqError("REFUSED", `${name} wants a password. Put it in the variable PGPASSWORD.`);
}

/** By SQLSTATE. The cause is not kept, since the driver's errors may carry what was sent. */
function explain({ name }: DatabaseUrl, error: unknown): HopmqError {
  if (error instanceof HopmqError) return error;
  const state = error instanceof pg.DatabaseError ? error.code : undefined;
  const detail = printable(messageOf(error instanceof AggregateError ? error.errors[0] : error));
  switch (state) {
    case "28000":
    case "28P01":
      return new HopmqError(
        "REFUSED",
        `${name} refuses this user (${detail}). Check the user, PGPASSWORD, sslmode and the server's pg_hba.conf.`,
      );
    case "42501":
      return new HopmqError(
        "REFUSED",
        `${name} denies something (${detail}). Make this user the database's owner, and run both processes of a pair as it.`,
      );
    case "3D000":
      return new HopmqError("NOT_FOUND", `There is no database ${name}. Make it with createdb.`);
    case "53100":
      return new HopmqError("DISK_FULL", `The disk that holds ${name} is full. Free some space on it.`);
    default:
      return new HopmqError(
        "STORE_FAILED",
        `The database ${name} failed (${detail}). Check the server, its log and the line to it.`,
      );
  }
}
