import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cleanUp } from "../support/processes.js";
import { freshClone } from "./fresh-clone.js";
import { sh, Shell } from "./shell.js";

afterAll(cleanUp);

const PRODUCTION = { NODE_ENV: "production" };

test("npm start installs, builds and tells its story on a fresh clone, and leaves the clone clean", async () => {
  const clone = await freshClone();
  const demo = new Shell("exec npm start", clone, PRODUCTION);
  await demo.printed("Ctrl-C");
  demo.signalAll("SIGINT");
  await demo.ended;
  expect(await sh("git status --porcelain", clone)).toBe("");
});

test("npm test does what a clone needs, and no more", async () => {
  const clone = await freshClone();
  const stepsOfTest = async () => {
    const run = await new Shell("npm test -- test/cli/story.test.ts", clone, PRODUCTION).ended;
    expect(run.status, run.stdout + run.stderr).toBe(0);
    return run.stderr.match(/^(Installing|Building)/gm) ?? [];
  };
  expect(await stepsOfTest()).toEqual(["Installing", "Building"]);
  expect(await stepsOfTest()).toEqual([]);

  writeFileSync(join(clone, "node_modules/yaml/package.json"), `{ "version": "1.0.0" }`);
  expect(await stepsOfTest()).toEqual(["Installing", "Building"]);

  writeFileSync(join(clone, "src/model/before.ts"), "export {};");
  await sh("npm run build", clone);
  renameSync(join(clone, "src/model/before.ts"), join(clone, "src/model/after.ts"));
  await sh("npm run build", clone);
  expect(["before", "after"].filter((name) => existsSync(join(clone, `dist/model/${name}.js`)))).toEqual([
    "after",
  ]);

  rmSync(join(clone, "dist/cli/main.js"));
  expect(await sh("npm run -s build && dist/cli/main.js --version", clone)).toMatch(/^\d+\.\d+\.\d+\n$/);

  // The compiler writes its output even so. That must not pass for a build the next time.
  writeFileSync(join(clone, "src/model/after.ts"), "export const wrong: number = '';");
  await expect(sh("npm run build", clone)).rejects.toThrow("after.ts");
  await expect(sh("npm run build", clone)).rejects.toThrow("after.ts");
});
