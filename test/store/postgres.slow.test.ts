import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { DatabaseUrl } from "../../src/model/database-url.js";
import { diskAt } from "../../src/store/disk-at.js";
import { PostgresDisk } from "../../src/store/postgres/disk.js";
import { TestAuthority } from "../support/certificates.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { failure } from "../support/messages.js";
import { Postgres, WITHOUT_POSTGRES } from "../support/postgres.js";
import { until } from "../support/processes.js";
import { batchOf, opened, scanned, texts } from "../support/stores.js";
import { testContract } from "./contract.js";

describe.skipIf(WITHOUT_POSTGRES)("a store in PostgreSQL", () => {
  let server: Postgres;
  let nodes = 0;

  beforeAll(async () => {
    // Defaults that a store has to withstand. With the first two, a crash loses ten seconds of commits.
    server = await Postgres.create({
      synchronous_commit: "off",
      wal_writer_delay: "10s",
      bytea_output: "escape",
      default_transaction_isolation: "serializable",
    });
  });
  afterAll(() => server.destroy());

  const newNode = () => `n${++nodes}`;
  const diskOf = (node: string, url = server.url()) => new PostgresDisk(new DatabaseUrl(url), node);
  const vacated = (node: string) => diskOf(node).vacated(AbortSignal.timeout(30_000));

  /** Sets one of the server's settings for the rest of the test. */
  async function configure(name: string, value: string) {
    const shown = async () => (await server.query(`SHOW ${name}`))[0]![name];
    const change = async (how: string, expected: string) => {
      await server.query(`ALTER SYSTEM ${how}`);
      await server.query("SELECT pg_reload_conf()");
      await until(async () => (await shown()) === expected);
    };
    const before = await shown();
    onTestFinished(() => change(`RESET ${name}`, before));
    await change(`SET ${name} = '${value}'`, value);
  }

  testContract(() => diskOf(newNode()));

  test("keeps a write through a crash of a server that is set to commit lazily", async () => {
    const disk = diskOf(newNode());
    const store = await opened(disk);
    await store.write(batchOf({ a: "1" }));
    await server.kill();
    await server.start();
    await expect(store.write(batchOf({ b: "2" }))).rejects.toEqual(failure("STORE_FAILED", "database"));
    expect(await texts(await opened(disk), ["a", "b"])).toEqual(["1", undefined]);
  });

  test("does not call a write done when the wait for a replica is cancelled", async () => {
    const store = await opened(diskOf(newNode()));
    await configure("synchronous_standby_names", "absent");
    // The server's checkpointer is the one to take up that setting, a moment later.
    const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    const outcome = until(() => store.write(batchOf({ a: "1" })), 5000).catch((error: unknown) => error);
    await until(async () => (await server.query(cancel)).length > 0);
    expect(await outcome).toEqual(failure("STORE_FAILED", "synchronous replication"));
  });

  test("refuses a server that does not sync", async () => {
    await configure("fsync", "off");
    await expect(diskOf(newNode()).open()).rejects.toEqual(failure("REFUSED", "fsync off"));
  });

  test("deletes by key from a backlog that came after its statements were planned", async () => {
    const node = newNode();
    const store = await opened(diskOf(node));
    await server.query(`VACUUM ANALYZE hopmq_${node}.records`);
    // Were the whole table read for each of these, the statement would run out of time.
    const keys = Array.from({ length: 50_000 }, (_, index) => `k/${index}`);
    await store.write(new Map(keys.map((key) => [key, new Uint8Array()])));
    await store.write(new Map(keys.slice(1).map((key) => [key, undefined])));
    expect(await scanned(store, "")).toEqual(["k/0"]);
  });

  test("checks the server's certificate as far as sslmode says", async () => {
    const [authority, stranger] = [await TestAuthority.create(), await TestAuthority.create("stranger")];
    const { certificate, key } = await authority.issue("node", "db");
    const ours = server.keep("ours.crt", authority.signer.certificate.toString());
    const theirs = server.keep("theirs.crt", stranger.signer.certificate.toString());
    const open = (host: string, query: string) =>
      opened(diskOf(newNode(), `${server.url().replace("127.0.0.1", host)}?sslmode=${query}`));
    const refused = (words: string) => failure("STORE_FAILED", words);
    await expect(open("127.0.0.1", "require")).rejects.toEqual(refused("does not support SSL"));
    await configure("ssl_cert_file", server.keep("db.crt", certificate));
    await configure("ssl_key_file", server.keep("db.key", key));
    await configure("ssl", "on");

    await open("127.0.0.1", "require");
    await open("127.0.0.1", `verify-full&sslrootcert=${ours}`);
    await open("localhost", `verify-ca&sslrootcert=${ours}`);
    await expect(open("localhost", `verify-full&sslrootcert=${ours}`)).rejects.toEqual(refused("not match"));
    await expect(open("127.0.0.1", `verify-ca&sslrootcert=${theirs}`)).rejects.toEqual(
      refused("certificate"),
    );
    await expect(open("127.0.0.1", "verify-full")).rejects.toEqual(refused("certificate"));
  });

  test("is kept by an idle holder, and passes on when that closes it", async () => {
    const node = newNode();
    const store = await opened(diskOf(node));
    await diskOf(node).vacated(AbortSignal.timeout(4000));
    await store.write(batchOf({ a: "1" }));
    await Promise.all([vacated(node), store.close()]);
    expect(await texts(await opened(diskOf(node)), ["a"])).toEqual(["1"]);
  });

  test("is taken from a holder that is cut off, whose write never lands", async () => {
    const [node, line] = [newNode(), await startFaultProxy(server.port)];
    onTestFinished(() => line.close());
    const old = await opened(diskOf(node, server.url().replace(`:${server.port}`, `:${line.port}`)));
    await old.write(batchOf({ a: "before" }));
    line.shape({ delayMs: 5000 });
    const late = old.write(batchOf({ a: "late" })).catch((error: unknown) => error);

    await vacated(node);
    const successor = await opened(diskOf(node));
    await successor.write(batchOf({ a: "after" }));
    expect(await late).toEqual(failure("STORE_FAILED", "database"));
    expect(await texts(successor, ["a"])).toEqual(["after"]);
  });

  test.each(["read", "scan", "write"] as const)("refuses a %s once a later epoch has begun", async (call) => {
    const node = newNode();
    const store = await opened(diskOf(node));
    await server.query(`UPDATE hopmq_${node}.tenure SET epoch = epoch + 1`);
    const calls = {
      read: () => store.read(["a"]),
      scan: () => scanned(store, ""),
      write: () => store.write(batchOf({ a: "1" })),
    };
    await expect(calls[call]()).rejects.toEqual(failure("STORE_FAILED", "taken over"));
    expect(await server.query(`SELECT FROM hopmq_${node}.records`)).toEqual([]);
  });

  test("is made once by processes that start together, and only one of them gets it", async () => {
    const node = newNode();
    const outcomes = await Promise.allSettled([1, 2, 3].map(() => opened(diskOf(node))));
    const codes = outcomes.map((outcome) => (outcome.status === "rejected" ? outcome.reason.code : "open"));
    expect(codes.toSorted((a, b) => a.localeCompare(b))).toEqual(["open", "STORE_LOCKED", "STORE_LOCKED"]);
  });

  test("keeps nodes apart, whatever they are called", async () => {
    const names = ["склад", "Склад", "a-b", "a.b", `${"x".repeat(127)}1`, `${"x".repeat(127)}2`];
    const stores = await Promise.all(names.map((name) => opened(diskOf(name))));
    for (const [index, store] of stores.entries()) await store.write(batchOf({ name: names[index] }));
    expect((await Promise.all(stores.map((store) => texts(store, ["name"])))).flat()).toEqual(names);
  });

  test("is not made afresh once it has vanished, nor where it has to exist", async () => {
    const node = newNode();
    const disk = diskOf(node);
    await (await disk.open()).close();
    await server.query(`DROP SCHEMA hopmq_${node} CASCADE`);
    await expect(disk.open()).rejects.toEqual(failure("STORE_FAILED", "is gone"));
    const examined = await diskAt(new DatabaseUrl(server.url()), node, { mustExist: true });
    await expect(examined.open()).rejects.toEqual(failure("NOT_FOUND", "no store"));
  });

  test("needs no more than a schema of its own, and takes its password from the environment", async () => {
    const node = newNode();
    const url = `postgres://plain@127.0.0.1:${server.port}/postgres`;
    onTestFinished(() => void vi.unstubAllEnvs());
    await server.query("CREATE USER plain PASSWORD 'right'");
    vi.stubEnv("PGPASSWORD", "");
    await expect(diskOf(node, url).open()).rejects.toEqual(failure("REFUSED", "wants a password"));
    vi.stubEnv("PGPASSWORD", "wrong");
    await expect(diskOf(node, url).open()).rejects.toEqual(failure("REFUSED", "refuses this user"));
    vi.stubEnv("PGPASSWORD", "right");
    await expect(diskOf(node, url).open()).rejects.toEqual(failure("REFUSED", "owner"));

    await server.query(`CREATE SCHEMA hopmq_${node} AUTHORIZATION plain`);
    await opened(diskOf(node, url));
    await expect(diskOf(node, `${url}x`).open()).rejects.toEqual(failure("NOT_FOUND", "createdb"));
  });
});
