import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cleanUp, tempDirectory } from "../support/processes.js";
import { ROOT, Shell } from "./shell.js";

afterAll(cleanUp);

test("the check of imports names each one that points up, sideways or from the client into the node", async () => {
  const src = tempDirectory();
  const files = {
    "bridges/inside.ts": `import "../client/index.js"; import "../client/line.js";`,
    "cli/commands/fine.ts": `import "../main.js"; import { a } from "../../model/a.js"; import "node:fs";`,
    "cli/sideways.ts": `export * from "../testing/index.js";`,
    "client/node.ts": `import "../queues/lane.js";`,
    "extra/new.ts": "",
    "model/type.ts": `import type {\n  Lane,\n} from "../queues/lane.js";`,
    "store/late.ts": `await import("../node/node.js");`,
  };
  for (const [file, source] of Object.entries(files)) {
    mkdirSync(dirname(join(src, file)), { recursive: true });
    writeFileSync(join(src, file), source);
  }
  const { status, stderr } = await new Shell(`node --import tsx scripts/check-imports.ts '${src}'`, ROOT)
    .ended;
  expect(status).toBe(1);
  expect(stderr.replaceAll(`${src}/`, "").match(/^.*?(?=\. )/gm)).toEqual([
    "bridges/inside.ts:1: bridges may not import client",
    "cli/sideways.ts:1: cli may not import testing",
    "client/node.ts:1: client may not import queues",
    "extra/new.ts: extra has no place in the order",
    "model/type.ts:3: model may not import queues",
    "store/late.ts:1: store may not import node",
  ]);
});
