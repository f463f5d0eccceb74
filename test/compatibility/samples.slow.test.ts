// What each release stored has to open, whole. docs/compatibility.md says how a sample is made.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { RevocationsRecordSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { DatabaseUrl } from "../../src/model/database-url.js";
import { aggregate, pipeline } from "../../src/patterns/index.js";
import * as keys from "../../src/store/keys.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { PostgresDisk } from "../../src/store/postgres/disk.js";
import { decodeRecord } from "../../src/store/record.js";
import { Postgres, WITHOUT_POSTGRES } from "../support/postgres.js";
import { cleanUp } from "../support/processes.js";
import { scanned } from "../support/stores.js";
import { ODD_NODE, ODD_RECORDS } from "./odd-store.js";
import { CHUNKS, submit, upload } from "./small-upload.js";
import { Stage } from "./stage.js";

const SAMPLES = join(import.meta.dirname, "samples");
const RELEASES = readdirSync(SAMPLES).filter((name) => /^\d/.test(name));
const STORES = ["hq", "shop", "vault/store", "vault/former"];

const AT_HQ = {
  "batch@hq": 2,
  "dead-letters@hq": 1,
  "invalid-messages@hq": 1,
  "later@hq": 1,
  "left@hq": 1,
  "mortal@hq": 1,
  "orders@hq": 2,
  "reports@hq": 1,
  "retried@hq": 1,
  "right@hq": 1,
  "sales@hq": 2,
  "scans@hq": 1,
  "to_shop@hq": 3,
};

const ORDER = {
  headers: { région: "nord" },
  type: "order.paid",
  correlationId: "c-1",
  orderKey: "customer-7",
};

let stage: Stage;
beforeEach(() => void (stage = new Stage()));
afterEach(async () => {
  await stage.close();
  vi.restoreAllMocks();
});
afterAll(cleanUp);

test("the samples hold every kind of record", async () => {
  const found: string[] = [];
  for (const place of RELEASES.flatMap((release) => STORES.map((store) => join(release, store)))) {
    cpSync(join(SAMPLES, place), stage.path(place), { recursive: true });
    const store = await levelDisk(stage.path(place)).open();
    found.push(...(await scanned(store, "").finally(() => store.close())));
  }
  const lone = Object.entries(keys).flatMap(([name, key]) => (name.endsWith("_KEY") ? (key as string) : []));
  const kinds = [...Object.values(keys.PREFIX), ...lone];
  expect(kinds.filter((kind) => !found.some((key) => key.startsWith(kind)))).toEqual([keys.ABSENT_KEY]);
});

describe.each(RELEASES)("of release %s", (release) => {
  const facts = JSON.parse(readFileSync(join(SAMPLES, release, "facts.json"), "utf8"));
  const sample = (name: string) => join(SAMPLES, release, name);
  const copy = (name: string, to = name) => cpSync(sample(name), stage.path(to), { recursive: true });
  const bodiesOf = async (node: string, queue: string, count = 1) =>
    (await stage.take(node, queue, count)).map(({ body }) => body.toString());
  const complaints = () => stage.logged.filter(({ level }) => level === "error");

  // The nodes wake a minute after the sample was made, however old it is by now.
  beforeEach(async () => {
    const startedAt = performance.now();
    const now = () => Math.floor(Date.parse(facts.madeAt) + 60_000 + performance.now() - startedAt);
    vi.spyOn(Date, "now").mockImplementation(now);
    await stage.place(sample("hopmq.yaml"));
  });

  test("a store has every message, and everything that was under way", async () => {
    copy("hq", "data/hq");
    copy("hopmq.tokens");
    expect(await stage.json("store verify hq")).toMatchObject({ damage: [] });
    await stage.start("hq");
    const [hq, { address }] = [await stage.client("hq"), stage.node("hq")];
    expect(await stage.depths("hq")).toMatchObject(AT_HQ);

    const [urgent, order] = await stage.take("hq", "orders", 2);
    expect(urgent).toMatchObject({ priority: 9, body: Buffer.of(0, 255, 13, 10) });
    expect(order).toMatchObject({ ...ORDER, id: facts.order });
    expect(order!.json()).toEqual({ total: 12.5, note: "Grüße 🙂" });
    expect(await bodiesOf("hq", "batch", 2)).toEqual(["b", "c"]);
    expect(await stage.take("hq", "retried")).toMatchObject([{ attempt: 2 }]);
    expect(await stage.json("-n hq dead-letter list")).toMatchObject([
      { reason: "REJECTED", body: "bad" },
      { reason: "INVALID", body: "not JSON" },
    ]);
    expect(await stage.json("-n hq queue show ledger")).toMatchObject({ held: 1 });

    const again = await hq.send("orders", "", { idempotencyKey: "order-1" });
    expect(again).toMatchObject({ id: facts.order, duplicate: true });
    expect(await stage.json("-n hq locate", facts.order)).toMatchObject({ events: { length: 2 } });

    // A repeat is answered from the producer's record, so the id of its upload no longer matters.
    expect(await submit(address, "scans", 1, facts.scanner.producer)).toEqual(facts.scanner);
    expect(await upload(address, "half")).toMatchObject({ chunksBefore: 1 });
    for await (const scan of hq.receive("scans", { limit: 1 }))
      expect(Buffer.concat(await scan.stream().toArray())).toEqual(Buffer.concat(CHUNKS));

    await expect(hq.commit(facts.rolledBack)).rejects.toThrow(/rolled back/);
    await hq.commit(facts.undecided);
    expect(await bodiesOf("hq", "payments")).toEqual(["undecided"]);

    const gathering = pipeline(hq, "parts")
      .pipe(aggregate({ key: () => "kit", complete: (items) => items.length === 2, timeout: "30d" }))
      .to("kits");
    await hq.send("parts", { part: 2 });
    expect(await bodiesOf("hq", "kits")).toEqual([expect.stringMatching(/"part":1.*"part":2/)]);
    await gathering.stop();

    await hq.send("service:billing", "billed");
    await hq.send("user:auditor", "audited");
    await hq.publish("news.local", "flood", { type: "urgent" });
    expect(await stage.depths("hq")).toMatchObject({ "billing@hq": 1, "audit@hq": 1, "news@hq": 1 });
    expect(await stage.json("-n hq schedule list")).toMatchObject([{ name: "daily", body: "chime" }]);
    const listing = await fetch(`${stage.node("hq").http}/v1/queues`, {
      headers: { authorization: `Bearer ${facts.token}` },
    });
    expect(listing.status).toBe(200);
    expect(complaints()).toEqual([]);
  });

  test("two stores carry on where they were, and double nothing", async () => {
    for (const node of ["hq", "shop"]) {
      copy(node, `data/${node}`);
      await stage.start(node);
    }
    expect(await stage.json("-n hq link list")).toMatchObject([{ state: "paused" }]);
    expect(await stage.depths("shop")).toMatchObject({ "to_hq@shop": 2 });
    await stage.json("-n hq link resume shop");
    await stage.json("-n shop link resume hq");
    expect(await bodiesOf("shop", "greetings")).toEqual(["waited"]);
    expect(await bodiesOf("shop", "prices")).toEqual(["3.20"]);

    expect(await stage.take("shop", "questions")).toMatchObject([
      { replyTo: "answers", correlationId: "q-1" },
    ]);
    const shop = await stage.client("shop");
    await shop.send("answers@hq", "answered", { correlationId: "q-1" });
    await shop.send("sales@hq", "sold last");
    expect(await bodiesOf("hq", "answers")).toEqual(["answered"]);
    expect(await bodiesOf("hq", "sales", 3)).toEqual(["sold", "sold twice", "sold last"]);
  });

  test.skipIf(WITHOUT_POSTGRES)(
    "stores in PostgreSQL are found, and read by key",
    async ({ onTestFinished }) => {
      const server = await Postgres.create();
      onTestFinished(() => server.destroy());
      await server.query(readFileSync(sample("postgres.sql"), "utf8"));

      const file = stage.path("hopmq.yaml");
      writeFileSync(file, readFileSync(file, "utf8").replace("  hq:\n", `$&    store: ${server.url()}\n`));
      await stage.start("hq");
      expect(await stage.depths("hq")).toMatchObject(AT_HQ);
      expect((await stage.take("hq", "orders", 2))[1]).toMatchObject({ ...ORDER, id: facts.order });
      expect(complaints()).toEqual([]);

      const odd = await new PostgresDisk(new DatabaseUrl(server.url()), ODD_NODE).open();
      expect(await odd.read([...ODD_RECORDS.keys()]).finally(() => odd.close())).toEqual([
        ...ODD_RECORDS.values(),
      ]);
    },
  );

  test("a backup is restored", async () => {
    await stage.json("restore", sample("hq.backup"));
    await stage.start("hq");
    expect(await stage.depths("hq")).toMatchObject(AT_HQ);
    expect(complaints()).toEqual([]);
  });

  test("exported files are imported", async () => {
    await stage.start("hq");
    await stage.json("-n hq queue import orders", sample("orders.jsonl"));
    await stage.json("-n hq queue import dead-letters", sample("letters.jsonl"));
    await stage.json("-n hq link import", sample("shop.queue"));
    expect((await stage.take("hq", "orders", 2))[1]).toMatchObject(ORDER);
    expect(await stage.json("-n hq dead-letter list")).toMatchObject([{ reason: "REJECTED", body: "bad" }]);
    expect(await bodiesOf("hq", "ledger")).toEqual(["first"]);
    await stage.json("link import --dry-run", sample("shop.receipt"));
  });

  test("a store keeps its applied topology, its revocations and its record of damage", async () => {
    copy("vault/store", "data/vault");
    copy("vault/former", "former");
    copy("vault/hopmq.yaml", "hopmq.yaml");
    // The sample has no keys. So the node gets a new authority, and trusts the old one beside it.
    await stage.json("cert init");
    const authorities = [stage.path("certs/ca.crt"), sample("vault/ca.crt")].map((file) =>
      readFileSync(file),
    );
    writeFileSync(stage.path("certs/ca.crt"), Buffer.concat(authorities));
    vi.restoreAllMocks();

    await expect(stage.start("vault", "former")).rejects.toThrow(/moved/);
    await stage.start("vault");
    const at = `-n ${stage.node("vault").address} --identity vault`;
    expect((await stage.run(`${at} send gold more`)).stderr).toMatch(/max_depth of 1/);
    expect(await stage.json(`${at} queue peek gold`)).toMatchObject({ body: "kept" });
    expect((await stage.run(`${at} receive bulky --count 2`)).stdout).toBe(`${"ore".repeat(50_000)}\nslag\n`);
    expect((await stage.run(`${at} status`)).stdout).toMatch(/damage/i);

    // A node stores again whatever revocations it believes, and it has no other source for this one.
    await stage.stop("vault");
    const store = await levelDisk(stage.path("data/vault")).open();
    const [record] = await store.read([keys.REVOCATIONS_KEY]).finally(() => store.close());
    expect(decodeRecord(keys.REVOCATIONS_KEY, RevocationsRecordSchema, record).lists).toHaveLength(1);
  });
});
