import { setTimeout as sleep } from "node:timers/promises";
import type { DatabaseUrl } from "../../model/database-url.js";
import { HopmqError } from "../../model/errors.js";
import { Connection } from "./connection.js";
import { BEAT_MS, PostgresStore } from "./store.js";
import { createTables, findTables, schemaOf, statementsFor } from "./tables.js";
import type { Statements } from "./tables.js";
import type { Disk, Store } from "../store.js";

/** How often a standby looks at the lock. */
const WATCH_MS = 200;
/** It puts out a holder that has missed six beats. It counts looks and not time, lest its own pause count. */
const SILENT_LOOKS = (6 * BEAT_MS) / WATCH_MS;

const OLDEST_SERVER = 13;

/**
 * A node's tables in a PostgreSQL database, which several processes may want.
 *
 * The one whose session has an advisory lock has the store, and writes through that very session. The server frees
 * the lock only once that session has ended, so no write can follow a takeover. Each holder also begins a new epoch,
 * which every statement checks. That stops the reads of a former holder, which go through other sessions.
 */
export class PostgresDisk implements Disk {
  readonly name: string;
  readonly #url: DatabaseUrl;
  readonly #schema: string;
  readonly #statements: Statements;
  /** Why there has to be a store already, if there has to. */
  #ifAbsent: HopmqError | undefined;

  constructor(url: DatabaseUrl, node: string, ifAbsent?: HopmqError) {
    this.#url = url;
    this.#schema = schemaOf(node);
    this.#statements = statementsFor(this.#schema);
    this.#ifAbsent = ifAbsent;
    this.name = `${url.name} (schema ${this.#schema})`;
  }

  async open(): Promise<Store> {
    const connections: Connection[] = [];
    const connect = async (purpose: string): Promise<Connection> => {
      const connection = await this.#connect(purpose);
      connections.push(connection);
      return connection;
    };
    try {
      const writer = await connect("writer");
      await this.#demandFit(writer);
      await this.#prepare(writer);
      const [reader, pulse] = [await connect("reader"), await connect("pulse")];
      const epoch = await this.#take(writer);
      const statements = this.#statements;
      const spare = (): Promise<Connection> => this.#connect("scanner");
      return new PostgresStore({ name: this.name, statements, epoch, writer, reader, pulse, spare });
    } catch (error) {
      await Promise.all(connections.map((connection) => connection.close()));
      throw error;
    }
  }

  async vacated(signal: AbortSignal): Promise<void> {
    const { watch, evict } = this.#statements;
    const connection = await this.#connect("standby");
    try {
      for (let last = "", silentLooks = 0; !signal.aborted; await sleep(WATCH_MS)) {
        const [holder] = await connection.ask<[pid: number, beat: string]>(watch);
        if (!holder) return;
        silentLooks = holder.join() === last ? silentLooks + 1 : 0;
        last = holder.join();
        if (silentLooks >= SILENT_LOOKS) await connection.ask(evict, ...holder);
      }
    } finally {
      await connection.close();
    }
  }

  #connect(purpose: string): Promise<Connection> {
    return Connection.open(this.#url, `${purpose} ${this.#schema}`);
  }

  async #demandFit(connection: Connection): Promise<void> {
    const { name } = this.#url;
    const text = `SELECT current_setting('server_version_num')::int / 10000, current_setting('fsync')::bool, pg_is_in_recovery()`;
    const [[version, syncs, isReplica] = []] = await connection.ask<[number, boolean, boolean]>({ text });
    if (Number(version) < OLDEST_SERVER)
      throw new HopmqError(
        "REFUSED",
        `${name} is PostgreSQL ${version}. Upgrade to ${OLDEST_SERVER} or later.`,
      );
    if (!syncs)
      throw new HopmqError("REFUSED", `${name} has fsync off, so a crash would lose messages. Turn it on.`);
    if (isReplica)
      throw new HopmqError("STORE_FAILED", `${name} is a replica. Promote it, or name the primary.`);
  }

  async #prepare(connection: Connection): Promise<void> {
    if (!(await findTables(connection, this.#schema))) {
      if (this.#ifAbsent) throw this.#ifAbsent;
      await createTables(connection, this.#schema);
    }
    // Should the URL come to lead to an empty server, the node must not start afresh there.
    this.#ifAbsent = new HopmqError(
      "STORE_FAILED",
      `The store that was in ${this.name} is gone. Bring the database back, or restart the node to start empty.`,
    );
  }

  /** Returns the new epoch. */
  async #take(writer: Connection): Promise<string> {
    const [[isOurs] = []] = await writer.ask<[boolean]>(this.#statements.lock);
    if (!isOurs) {
      throw new HopmqError(
        "STORE_LOCKED",
        `The store in ${this.name} is in use by another process. Stop the node's standby, and then the node.`,
      );
    }
    const [[epoch] = []] = await writer.ask<[string]>(this.#statements.begin);
    if (epoch !== undefined) return epoch;
    throw new HopmqError("STORE_DAMAGED", `The table tenure in ${this.name} is empty. Insert one row of 0.`);
  }
}
