import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, test } from "vitest";
import type { TestContext } from "vitest";
import { KiB } from "../../src/model/units.js";
import { flip, largest } from "../support/damage.js";
import { cleanUp, until } from "../support/processes.js";
import { Field } from "./field.js";

afterAll(cleanUp);

const MESSAGES = 300;
const BUNDLE = 10;

/** A stopped node with a backlog, which is in the journal or, after one more start, in a table or a pack. */
async function backlog(context: TestContext, name: "s1" | "hq", where: "journal" | "ldb" | "pack") {
  const field = await Field.create(context, "s1 - hq");
  const { sites } = field;
  await sites.start(...new Set(["s1", name]));
  // Only bundles of 32 KiB and more go into packs.
  const traffic = field.traffic("s1", "hq", where === "pack" ? 4 * KiB : KiB);
  for (let sent = BUNDLE; sent <= MESSAGES; sent += BUNDLE) {
    await traffic.send(BUNDLE);
    await until(async () => (await field.depth(name)) === sent);
  }
  if (name === "hq") await until(async () => (await field.depth("s1")) === 0);
  await Promise.all([...new Set(["s1", name])].map((each) => sites.stop(each)));
  if (where !== "journal") await sites.json(`store verify ${name}`);
  const file =
    where === "pack"
      ? largest(join(sites.data(name), "packs"), /./)
      : largest(sites.data(name), new RegExp(`\\.${where}$`));
  return { field, sites, traffic, file };
}

/** The middlemost place in a file where `landmark` is. */
function find(file: string, landmark: string | Buffer) {
  const bytes = readFileSync(file);
  const places: number[] = [];
  for (let at = bytes.indexOf(landmark); at >= 0; at = bytes.indexOf(landmark, at + 1)) places.push(at);
  return places[places.length >> 1]!;
}

const HARMS = {
  "a flipped byte in a table's body": {
    where: "ldb",
    apply: (file, traffic) => flip(file, find(file, traffic.filler) + 100),
    named: /The block of messages s1\.\w+\.\d+ to \d+ for q0@hq is damaged/,
    mayLose: BUNDLE,
  },
  "a flipped byte in a pack's body": {
    where: "pack",
    apply: (file, traffic) => flip(file, find(file, traffic.filler) + 100),
    named: /The block of messages s1\.\w+\.\d+ to \d+ for q0@hq is damaged/,
    mayLose: BUNDLE,
  },
  "a flipped byte in a table's queue entry": {
    where: "ldb",
    // The address in an entry's header, after its tag and length. Keys and the logbook have the same text.
    apply: (file) => flip(file, find(file, ":\x05q0@hq") + 2),
    named: /The record "e\/.*" is damaged, so its messages are lost/,
    mayLose: BUNDLE,
  },
  "a flipped byte in a table's own structure": {
    where: "ldb",
    // The length of the first key, which LevelDB would abort over.
    apply: (file) => flip(file, 1, 0x10),
    named: /A page of the table \d+\.ldb is damaged/,
    mayLose: BUNDLE,
  },
  "a flipped byte in the journal": {
    where: "journal",
    apply: (file, traffic) => flip(file, find(file, traffic.filler) + 100),
    named: /The journal or the log has a hole/,
    mayLose: BUNDLE,
  },
  "a journal that was cut": {
    where: "journal",
    apply: (file, traffic) => truncateSync(file, readFileSync(file).lastIndexOf(traffic.filler) - 25 * KiB),
    named: /The journal or the log was cut short/,
    mayLose: 5 * BUNDLE,
  },
} as const;

describe.concurrent.for(["s1", "hq"] as const)("damage at %s", (name) => {
  const harms = Object.entries(HARMS).filter(([title]) => name === "s1" || /body|in the journal/.test(title));
  test.for(harms)("%s is named, and the healthy rest flows", async ([, harm], context) => {
    const { expect } = context;
    const { field, sites, traffic, file } = await backlog(context, name, harm.where);
    harm.apply(file, traffic);
    const harmed = readFileSync(file);
    expect(await sites.run(`store verify ${name}`)).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(harm.named),
    });

    await sites.start("s1", "hq");
    await traffic.send(BUNDLE);
    await field.audit({ mayLose: harm.mayLose });
    expect(traffic.missing.length).toBeGreaterThan(0);
    expect(traffic.missing.at(-1)).toBeLessThan(MESSAGES);
    expect(sites.node(name).log).toContainEqual(
      expect.objectContaining({ level: "error", code: "STORE_DAMAGED" }),
    );
    if (harm.where === "journal") expect(readFileSync(`${file}.damaged`).equals(harmed)).toBe(true);

    await sites.kill(name);
    await sites.start(name);
    expect((await sites.run(`-n ${name} status`)).stdout).toMatch(harm.named);
  });
});

test("without CURRENT a node refuses to start empty, and has everything once the file is back", async (context) => {
  const { expect } = context;
  const { field, sites } = await backlog(context, "s1", "ldb");
  const current = join(sites.data("s1"), "CURRENT");
  const contents = readFileSync(current);
  rmSync(current);
  const files = readdirSync(sites.data("s1"));
  for (const command of ["serve s1", "store verify s1"]) {
    expect(await sites.run(command)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("is damaged (its file CURRENT is missing)"),
    });
  }
  expect(readdirSync(sites.data("s1"))).toEqual(files);

  writeFileSync(current, contents);
  await sites.start("s1", "hq");
  await field.audit();
});
