import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test } from "vitest";
import { MiB } from "../../src/model/units.js";
import { flip, largest } from "../support/damage.js";
import { numbered } from "../support/messages.js";
import { Postgres, WITHOUT_POSTGRES } from "../support/postgres.js";
import { cleanUp, Sites, until } from "../support/processes.js";

afterEach(cleanUp);

const LARGE = randomBytes(16 * MiB + 1);
const LINES = numbered(100);

const failed = (status: number, words: string) => ({ status, stderr: expect.stringContaining(words) });

/** s1 is running, and holds a hundred small messages and a large one for hq, which is not. */
async function withBacklog() {
  const sites = await Sites.create("s1 - hq");
  await sites.start("s1");
  await sites.run("-n s1 send orders@hq --lines", { input: LINES.join("\n") });
  await sites.json("-n s1 send scans@hq", { input: LARGE });
  return { sites, path: (name: string) => join(sites.directory, name) };
}

async function expectBacklogAtHq(sites: Sites) {
  expect((await sites.run("-n hq receive orders --count 100")).lines).toEqual(LINES);
  const { file } = await sites.json("-n hq receive scans --out inbox");
  expect(readFileSync(join(sites.directory, file)).equals(LARGE)).toBe(true);
  expect([await sites.depth("orders@hq"), await sites.depth("scans@hq")]).toEqual([0, 0]);
}

test("only a whole backup gets its name, and only a whole one replaces a store", async () => {
  const { sites, path } = await withBacklog();
  expect(await sites.json("-n s1 backup good")).toMatchObject({ node: "s1", messages: 101 });
  expect(statSync(path("good")).mode & 0o777).toBe(0o600);
  expect(await sites.run("-n s1 backup good")).toMatchObject(failed(2, "Add --yes"));
  expect(await sites.run("restore good --yes")).toMatchObject(failed(1, "is in use"));

  const partials = () => readdirSync(sites.directory).filter((name) => name.startsWith("cut"));
  sites.node("s1").child.kill("SIGSTOP");
  const interrupted = sites.begin("-n s1 backup cut");
  await until(() => partials().length > 0);
  expect(await interrupted.signal("SIGINT")).toMatchObject({ status: "SIGINT" });
  const orphaned = sites.begin("-n s1 backup cut");
  await until(() => partials().length > 0);
  await sites.kill("s1");
  expect([(await orphaned.ended).status, partials()]).toEqual([5, []]);

  const good = readFileSync(path("good"));
  writeFileSync(path("bad"), good);
  flip(path("bad"), -100_000);
  expect(await sites.run("restore bad --yes")).toMatchObject(failed(2, "a checksum does not match"));
  expect(await sites.run("restore hopmq.yaml")).toMatchObject(failed(2, "was not made by"));
  expect(await sites.run("restore good")).toMatchObject(failed(2, "delete the 101 messages"));
  expect(await sites.run("restore - --yes", { input: good })).toMatchObject(failed(2, "not a pipe"));
  expect(await sites.json("restore good --yes")).toMatchObject({ messages: 101, data: "data/s1" });

  rmSync(sites.data("s1"), { recursive: true });
  expect(await sites.run("restore -", { input: good.subarray(0, 9 * MiB) })).toMatchObject(
    failed(2, "cut short"),
  );
  expect(await sites.run("serve s1")).toMatchObject(failed(1, "never finished"));
  await sites.json("restore -", { input: good });
  await sites.start("s1", "hq");
  await expectBacklogAtHq(sites);
}, 120_000);

test.skipIf(WITHOUT_POSTGRES)(
  "a backup goes from a directory into PostgreSQL and back, and a salvage reads either",
  async () => {
    const postgres = await Postgres.create();
    onTestFinished(() => postgres.destroy());
    const { sites, path } = await withBacklog();
    await sites.json("-n s1 backup first");
    await sites.stop("s1");
    rmSync(sites.data("s1"), { recursive: true });

    const nodes = { ...sites.topology.nodes, s1: { ...sites.topology.nodes.s1, store: postgres.url() } };
    writeFileSync(path("hopmq.yaml"), JSON.stringify({ ...sites.topology, nodes }));
    expect((await sites.json("restore first")).data).not.toContain(postgres.password);
    await sites.start("s1");
    expect(await sites.json("-n s1 backup second")).toMatchObject({ messages: 101 });
    await sites.stop("s1");
    await sites.json("restore second --data copy");
    expect(await sites.json("store verify --data copy")).toMatchObject({ messages: 101, damage: [] });

    await sites.start("hq");
    expect(await sites.json("-n hq store salvage s1")).toMatchObject({ messages: 101 });
    await expectBacklogAtHq(sites);
  },
  120_000,
);

test("a damaged file brings nothing, but through a pipe what comes before the damage", async () => {
  const { sites, path } = await withBacklog();
  const file = (await sites.run("-n s1 link export hq -")).bytes;
  await sites.stop("s1");
  await sites.start("hq");
  writeFileSync(path("good"), file);
  writeFileSync(path("bad"), file.subarray(0, -1));

  expect(await sites.run("-n hq link import bad")).toMatchObject(failed(2, "cut short"));
  expect(await sites.run("restore good")).toMatchObject(failed(2, "a transmit queue"));
  expect(await sites.json("link import good --dry-run")).toMatchObject({
    node: "hq",
    peer: "s1",
    messages: 101,
  });
  expect(await sites.depth("orders@hq")).toBe(0);
  expect(await sites.run("-n hq link import -", { input: file.subarray(0, -1) })).toMatchObject({
    status: 2,
  });
  expect(await sites.json("-n hq link import good")).toMatchObject({ known: 100, messages: 1 });
  await expectBacklogAtHq(sites);
}, 120_000);

test("a store that no node can open is salvaged, with the bodies that have lost their entries", async () => {
  const { sites, path } = await withBacklog();
  await sites.json("-n s1 send lost@hq adrift --type note");
  expect(await sites.run("store salvage s1 --dry-run")).toMatchObject(failed(1, "is in use"));
  await sites.stop("s1");
  const log = largest(sites.data("s1"), /\.journal$/);
  flip(log, readFileSync(log).lastIndexOf("e/lost@hq/4/") + 40);
  rmSync(join(sites.data("s1"), "CURRENT"));
  expect(await sites.run("serve s1")).toMatchObject(failed(1, "is damaged"));

  await sites.start("hq");
  mkdirSync(path("tmp"));
  const salvaged = await sites.json("-n hq store salvage s1 --loose loose.jsonl", {
    env: { TMPDIR: path("tmp") },
  });
  expect(salvaged).toMatchObject({ messages: 101, lost: 1, loose: 1 });
  expect([readdirSync(path("tmp")), existsSync(join(sites.data("s1"), "CURRENT"))]).toEqual([[], false]);
  await sites.json("-n hq store salvage s1");
  await expectBacklogAtHq(sites);
  await sites.json("-n hq queue import found loose.jsonl");
  expect(await sites.json("-n hq receive found")).toMatchObject({ body: "adrift", type: "note" });
}, 120_000);

test("a network with TLS signs its files and receipts, and takes none that is not signed", async () => {
  const sites = await Sites.create("s1 - hq");
  await sites.start("s1");
  await sites.json("-n s1 send orders@hq one");
  await sites.json("-n s1 link pause hq");
  await sites.json("-n s1 link export hq unsigned");
  await sites.stop("s1");
  const secured = { ...sites.topology, tls: { dir: "certs" } };
  writeFileSync(join(sites.directory, "hopmq.yaml"), JSON.stringify(secured));
  await sites.json("cert init");
  await sites.start("s1", "hq");

  expect(await sites.run("-n hq link import unsigned")).toMatchObject(failed(4, "is not signed"));
  await sites.json("-n s1 link export hq signed");
  expect(await sites.json("-n hq link import signed --receipt receipt")).toMatchObject({ messages: 1 });
  expect(await sites.json("-n s1 link import receipt")).toMatchObject({ removed: 1 });
}, 120_000);
