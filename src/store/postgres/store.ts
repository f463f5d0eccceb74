import assert from "node:assert/strict";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import { GiB, MiB } from "../../model/units.js";
import type { Connection, Statement } from "./connection.js";
import { byteaArray } from "./tables.js";
import type { Statements } from "./tables.js";
import { closedStore } from "../store.js";
import type { Batch, Store, Usage } from "../store.js";

/** How often the holder shows that it is alive. */
export const BEAT_MS = 500;

/** The server does not tell how much room its disk has. This is the most that it keeps in one table. */
const MAX_TABLE_BYTES = 32 * 1024 * GiB;

const PAGE_ROWS = 1000;
/** A scan holds about this much of the values that are not inline. */
const PAGE_BYTES = 4 * MiB;

type Listed = [key: Buffer, bytes: number, inline: Buffer | null];

/** A spell of holding the lock. */
export interface Tenure {
  readonly name: string;
  readonly statements: Statements;
  readonly epoch: string;
  /** The session that has the lock. */
  readonly writer: Connection;
  readonly reader: Connection;
  /** A session of its own, so that no long read or write can pass for silence. */
  readonly pulse: Connection;
  /** Opens one more, for a scan or a vacuum. */
  readonly spare: () => Promise<Connection>;
}

/** A store in PostgreSQL. When a read, a write or a beat fails it hangs up, which lets a standby take over. */
export class PostgresStore implements Store {
  readonly damage: readonly string[] = [];
  readonly #tenure: Tenure;
  readonly #spares = new Set<Connection>();
  /** Starting is a score of short scans, which share this. */
  #idleSpare: Connection | undefined;
  #nextBeat: NodeJS.Timeout | undefined;
  #writing: Promise<unknown> | undefined;
  #closing: Promise<void> | undefined;
  #failure: HopmqError | undefined;

  constructor(tenure: Tenure) {
    this.#tenure = tenure;
    this.#beat();
  }

  async read(keys: readonly string[]): Promise<(Uint8Array | undefined)[]> {
    return this.#vital(this.#read(this.#tenure.reader, keys));
  }

  async *scan(prefix: string): AsyncIterable<[key: string, value: Uint8Array]> {
    const { check, list } = this.#tenure.statements;
    const connection = await this.#borrow();
    try {
      await connection.ask({ text: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" });
      await this.#fenced(connection, check);
      await connection.ask(list, Buffer.from(prefix));
      let page: Listed[];
      do {
        page = await connection.ask<Listed>({ text: `FETCH ${PAGE_ROWS} FROM listing` });
        for (const part of partsOf(page)) yield* await this.#withValues(connection, part);
      } while (page.length === PAGE_ROWS);
    } finally {
      await connection.ask({ text: "ROLLBACK" }).catch(() => {});
      await this.#giveBack(connection);
    }
  }

  async write(batch: Batch): Promise<void> {
    assert(this.#writing === undefined, "a write is already under way");
    const [deleted, keys, values]: [string[], string[], Uint8Array[]] = [[], [], []];
    for (const [key, value] of batch) {
      if (value) {
        keys.push(key);
        values.push(value);
      } else {
        deleted.push(key);
      }
    }
    const { writer, statements } = this.#tenure;
    const written = this.#fenced(writer, statements.write, ...[deleted, keys, values].map(byteaArray));
    this.#writing = this.#vital(written).finally(() => (this.#writing = undefined));
    await this.#writing;
  }

  async usage(): Promise<Usage> {
    const { reader, statements } = this.#tenure;
    const [[size] = []] = await this.#vital(this.#fenced<[string]>(reader, statements.size));
    const fileBytes = Number(size);
    return { fileBytes, freeBytes: Math.max(0, MAX_TABLE_BYTES - fileBytes) };
  }

  async compact(): Promise<void> {
    const connection = await this.#borrow();
    await connection.ask(this.#tenure.statements.vacuum).finally(() => this.#giveBack(connection));
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  #beat(): void {
    const { writer, pulse, statements } = this.#tenure;
    // An idle node would not otherwise notice that its lock has gone.
    if (writer.failure) return this.#fail(writer.failure);
    this.#vital(this.#fenced(pulse, statements.beat)).then(
      () => (this.#nextBeat = this.#closing ? undefined : setTimeout(() => this.#beat(), BEAT_MS)),
      () => {},
    );
  }

  async #read(connection: Connection, keys: readonly string[]): Promise<(Uint8Array | undefined)[]> {
    if (keys.length === 0) return [];
    const values = keys.map((): Uint8Array | undefined => undefined);
    const { read } = this.#tenure.statements;
    const rows = await this.#fenced<[number, Buffer | null]>(connection, read, byteaArray(keys));
    for (const [place, value] of rows) if (value) values[place - 1] = value;
    return values;
  }

  async #withValues(connection: Connection, rows: readonly Listed[]): Promise<[string, Uint8Array][]> {
    const lacking = rows.filter(([, , inline]) => !inline).map(([key]) => key.toString());
    const fetched = await this.#read(connection, lacking);
    return rows.map(([key, , inline]) => {
      const value = inline ?? fetched.shift();
      assert(value, "a value has gone from a snapshot");
      return [key.toString(), value];
    });
  }

  /** Runs a statement that gives no row unless the store is still ours. */
  async #fenced<Row extends unknown[]>(
    connection: Connection,
    statement: Statement,
    ...values: Buffer[]
  ): Promise<Row[]> {
    this.#demandOpen();
    const rows = await connection.ask<Row>(statement, this.#tenure.epoch, ...values);
    if (rows.length > 0) return rows;
    throw new HopmqError("STORE_FAILED", `Another process has taken over ${this.#tenure.name}.`);
  }

  async #vital<Result>(work: Promise<Result>): Promise<Result> {
    try {
      return await work;
    } catch (error) {
      if (!this.#closing) this.#fail(toHopmqError(error));
      throw error;
    }
  }

  #fail(error: HopmqError): void {
    const { writer, reader, pulse } = this.#tenure;
    this.#failure ??= error;
    for (const connection of [writer, reader, pulse, ...this.#spares]) connection.abandon(this.#failure);
  }

  #demandOpen(): void {
    if (this.#closing) throw closedStore();
    if (this.#failure) throw this.#failure;
  }

  async #borrow(): Promise<Connection> {
    this.#demandOpen();
    const idle = this.#idleSpare;
    this.#idleSpare = undefined;
    if (idle && !idle.failure) return idle;
    if (idle) this.#spares.delete(idle);
    const connection = await this.#tenure.spare();
    if (this.#closing) connection.abandon(closedStore());
    this.#spares.add(connection);
    return connection;
  }

  async #giveBack(connection: Connection): Promise<void> {
    if (this.#idleSpare === undefined) {
      this.#idleSpare = connection;
    } else {
      this.#spares.delete(connection);
      await connection.close();
    }
  }

  async #close(): Promise<void> {
    const { writer, reader, pulse } = this.#tenure;
    clearTimeout(this.#nextBeat);
    for (const connection of this.#spares)
      if (connection !== this.#idleSpare) connection.abandon(closedStore());
    await this.#writing?.catch(() => {});
    await Promise.all([writer, reader, pulse, ...this.#spares].map((connection) => connection.close()));
  }
}

function* partsOf(page: readonly Listed[]): Iterable<Listed[]> {
  let [part, bytes]: [Listed[], number] = [[], 0];
  for (const row of page) {
    part.push(row);
    if ((bytes += row[1]) < PAGE_BYTES) continue;
    yield part;
    [part, bytes] = [[], 0];
  }
  yield part;
}
