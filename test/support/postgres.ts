import { execFile, execFileSync, spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { freePorts, until } from "./processes.js";

const DEBIAN_VERSIONS = "/usr/lib/postgresql";
const PROGRAMS = findPrograms();

/** For `describe.skipIf`. In CI nothing is skipped, so a missing server fails the suite there. */
export const WITHOUT_POSTGRES = PROGRAMS === undefined && !process.env.CI;

/** The directory of the server's programs: the newest of Debian's, or one on the PATH. */
function findPrograms() {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS) : [];
  const debian = versions
    .toSorted((a, b) => Number(b) - Number(a))
    .map((version) => join(DEBIAN_VERSIONS, version, "bin"));
  return [...debian, ...(process.env.PATH ?? "").split(":")].find((path) => existsSync(join(path, "initdb")));
}

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
function account() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

/** A private PostgreSQL cluster in a temporary directory, on a free loopback port. Call `destroy` afterwards. */
export class Postgres {
  readonly user = "tester";
  readonly password = "open-sesame";
  readonly #directory = mkdtempSync(join(tmpdir(), "hopmq-postgres-"));
  readonly #data = join(this.#directory, "data");
  readonly #options = { cwd: this.#directory, ...account() };
  #server: ChildProcess | undefined;
  #databases = 0;
  /** All that the server has logged. */
  log = "";

  /** Makes a cluster and starts it. `settings` go into postgresql.conf. */
  static async create(settings: Record<string, string | number> = {}) {
    if (PROGRAMS === undefined)
      throw new Error("PostgreSQL is not installed. On Debian: apt install postgresql");
    const cluster = new Postgres(PROGRAMS, (await freePorts(1))[0]!);
    try {
      await cluster.#initialise(settings);
      await cluster.start();
    } catch (error) {
      await cluster.destroy();
      throw error;
    }
    return cluster;
  }

  private constructor(
    private readonly programs: string,
    readonly port: number,
  ) {}

  /** A URL with the password in it. */
  url(database = "postgres") {
    return `postgres://${this.user}:${this.password}@127.0.0.1:${this.port}/${database}`;
  }

  /** Writes a file that only the server's user may read, as it demands of a key, and returns its path. */
  keep(name: string, text: string) {
    const path = join(this.#directory, name);
    const { uid, gid } = this.#options;
    writeFileSync(path, text, { mode: 0o600 });
    if (uid !== undefined) chownSync(path, uid, gid!);
    return path;
  }

  /** Makes an empty database, and returns its name. */
  async createDatabase() {
    const name = `test${++this.#databases}`;
    await this.query(`CREATE DATABASE ${name}`);
    return name;
  }

  /** Runs one statement on a connection of its own, and returns the rows. */
  async query<Row extends pg.QueryResultRow>(text: string, values: unknown[] = [], database?: string) {
    const client = new pg.Client(this.url(database));
    // The statement's promise reports a lost connection too.
    client.on("error", () => {});
    try {
      await client.connect();
      return (await client.query<Row>(text, values)).rows;
    } finally {
      await client.end();
    }
  }

  /** The database as statements that `query` can run: no comments, and nothing that only psql reads. */
  async dump() {
    const flags = ["--inserts", "--no-owner", this.url()];
    const { stdout } = await promisify(execFile)(join(this.programs, "pg_dump"), flags);
    return stdout.replace(/^(--.*|\\.*|)\n/gm, "");
  }

  /** Resolves once the server answers. */
  async start() {
    const server = spawn(join(this.programs, "postgres"), ["-D", this.#data], {
      ...this.#options,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#server = server;
    server.stderr.setEncoding("utf8").on("data", (text: string) => (this.log += text));
    server.on("close", () => (this.#server = undefined));
    await until(() => {
      if (this.#server === undefined) throw new Error(`PostgreSQL did not start: ${this.log}`);
      return this.query("SELECT 1").catch(() => undefined);
    });
  }

  /** An orderly stop that does not wait for clients, as `pg_ctl stop` makes. */
  stop() {
    return this.#end((server) => server.kill("SIGINT"));
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  /** A crash: every process of the server is killed, and the next start recovers from the log. */
  kill() {
    return this.#end((server) => {
      // Frozen, it starts no more children. Each of them leads a process group of its own.
      server.kill("SIGSTOP");
      for (const child of childrenOf(server.pid!)) process.kill(child, "SIGKILL");
      server.kill("SIGKILL");
    });
  }

  /** Ends the server at once and removes its files. */
  async destroy() {
    await this.#end((server) => server.kill("SIGQUIT"));
    rmSync(this.#directory, { recursive: true, force: true });
  }

  async #initialise(settings: Record<string, string | number>) {
    const { uid, gid } = this.#options;
    if (uid !== undefined) chownSync(this.#directory, uid, gid!);
    this.keep("password", this.password);
    const flags = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"];
    await promisify(execFile)(
      join(this.programs, "initdb"),
      ["-D", this.#data, "-U", this.user, ...flags],
      this.#options,
    );
    const all = { listen_addresses: "127.0.0.1", port: this.port, unix_socket_directories: "", ...settings };
    const lines = Object.entries(all).map(([name, value]) => `${name} = '${value}'\n`);
    appendFileSync(join(this.#data, "postgresql.conf"), lines.join(""));
  }

  /** The children share the server's standard error, so it closes when the last of them has gone. */
  async #end(signal: (server: ChildProcess) => unknown) {
    if (this.#server === undefined) return;
    const closed = once(this.#server, "close");
    signal(this.#server);
    await closed;
  }
}

function childrenOf(parent: number) {
  const listed = execFileSync("ps", ["-A", "-o", "pid=", "-o", "ppid="], { encoding: "utf8" });
  const rows = listed
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/).map(Number));
  return rows.filter(([, ppid]) => ppid === parent).map(([pid]) => pid!);
}
