import { randomBytes } from "node:crypto";
import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { MiB } from "../../src/model/units.js";
import { cleanUp, Sites, until } from "../support/processes.js";

afterEach(cleanUp);

test("a large body goes from a pipe to a file, and through an export and an import", async () => {
  const body = randomBytes(16 * MiB + 1);
  const sites = await Sites.create("s1 - hq", ({ nodes }) => (nodes.s1!.max_message = "1GB"));
  const path = (name: string) => join(sites.directory, name);
  await sites.start("s1", "hq");
  const { id } = await sites.json("-n s1 send scans@hq -H file=../../escape", { input: body });
  await sites.json("-n s1 send scans@hq small");
  await until(async () => (await sites.depth("scans@hq")) === 2);
  await sites.json("-n hq queue export scans scans.jsonl");

  expect(await sites.json("-n hq receive scans --out inbox")).toMatchObject({ file: join("inbox", id) });
  expect(readFileSync(path(join("inbox", id))).equals(body)).toBe(true);

  expect(await sites.json("-n s1 queue import copies scans.jsonl")).toMatchObject({ messages: 2 });
  const { lines } = await sites.run("-n s1 receive copies --count 2 --json");
  const [large, small] = lines.map((line) => JSON.parse(line));
  expect([large.id, large.size, small.body]).toEqual([id, body.length, "small"]);
  expect(Buffer.from(large.bodyBase64, "base64").equals(body)).toBe(true);

  writeFileSync(path("huge"), "");
  truncateSync(path("huge"), 2_000_000_000);
  expect(await sites.run("-n s1 send scans@hq --file huge")).toMatchObject({
    status: 4,
    stderr: expect.stringMatching(/1\.9 GiB is larger than.*max_message/),
  });
}, 120_000);
