import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { isSend } from "../../src/cli/precompiled.js";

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

test("the Node that built the bytecode accepts it", () => {
  const program = `
    import { readFileSync } from "node:fs";
    import { Script } from "node:vm";
    import { BYTECODE_FILE, SCRIPT_FILE } from "${new URL("../../dist/cli/precompiled.js", import.meta.url)}";
    const script = new Script(readFileSync(SCRIPT_FILE, "utf8"), { cachedData: readFileSync(BYTECODE_FILE) });
    console.log(String(script.cachedDataRejected));`;
  expect(execFileSync(process.execPath, ["--input-type=module", "--eval", program]).toString()).toBe(
    "false\n",
  );
});
