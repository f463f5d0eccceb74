import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { BYTECODE_FILE, isSend } from "../../src/cli/precompiled.js";
import { cleanUp, MAIN, tempDirectory } from "../support/processes.js";

afterAll(cleanUp);

test.each([
  ["send q x", true],
  ["--json -n mq1 --topology=t.yaml --identity ops publish a.b", true],
  ["-n send serve", false],
  ["--topology send receive send", false],
  ["-nmq1 serve send", false],
  ["help send", false],
  ["", false],
])("hopmq %s takes the precompiled script: %s", (line, expected) => {
  expect(isSend(line.split(" "))).toBe(expected);
});

test("the bytecode is used, unless it is damaged", () => {
  const directory = tempDirectory();
  for (const name of ["precompiled.js", "precompiled"])
    cpSync(join(dirname(MAIN), name), join(directory, name), { recursive: true });
  writeFileSync(join(directory, "package.json"), '{ "type": "module" }');
  const program = 'console.log(String((await import("./precompiled.js")).readScript().cachedDataRejected))';
  const rejected = () =>
    execFileSync(process.execPath, ["--input-type=module", "--eval", program], { cwd: directory }).toString();
  expect(rejected()).toBe("false\n");

  const file = join(directory, "precompiled", basename(BYTECODE_FILE));
  writeFileSync(file, readFileSync(file).fill(0, 40_960, 45_056));
  expect(rejected(), "V8 was not offered it").toBe("undefined\n");
});
