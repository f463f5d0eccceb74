import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cleanUp, Sites } from "../support/processes.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const page = readFileSync(join(root, "docs/library.md"), "utf8");
const examples = Array.from(page.matchAll(/```js\n([^`]+)```\n\n```text\n([^`]+)```/g), (match) =>
  match.slice(1),
);

let sites: Sites;

beforeAll(async () => {
  sites = await Sites.create("mq1 - mq2 - mq3");
  mkdirSync(join(sites.directory, "node_modules"));
  symlinkSync(root, join(sites.directory, "node_modules/hopmq"));
  await sites.start("mq1");
});
afterAll(cleanUp);

test("every example in library.md says what it prints", () => {
  expect(examples).toHaveLength(page.split("```js\n").length - 1);
});

test.concurrent.each(examples)("example %$ prints that, and ends by itself", async (program, stdout) => {
  const env = { ...process.env, HOPMQ_NODE: sites.address("mq1"), NO_COLOR: "1" };
  const options = { cwd: sites.directory, env, timeout: 30_000 };
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", program!], options);
  expect(await run).toEqual({ stdout, stderr: "" });
});
