import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { levelDisk } from "../../src/store/level/disk.js";
import { openWreck } from "../../src/store/level/wreck.js";
import { Dice } from "../simulation/dice.js";
import { opened, scratchDirectory, texts } from "../support/stores.js";
import { Churn } from "./churn.js";

const PROGRAM = `
  import { writeSync } from "node:fs";
  import { levelDisk } from "${import.meta.resolve("../../src/store/level/disk.ts")}";
  import { Churn } from "${import.meta.resolve("./churn.ts")}";
  const [directory, done] = process.argv.slice(1);
  const [store, churn] = [await levelDisk(directory).open(), new Churn(1)];
  while (churn.commits < Number(done)) churn.next();
  for (let count = 0; count < 1000; count++) {
    await store.write(churn.next());
    writeSync(1, churn.commits + "\\n");
    if (churn.commits % 70 === 0) void store.compact();
  }`;

/** Returns the last commit that was answered. */
async function killAt(directory: string, done: number, commit: number) {
  const args = ["--import=tsx", "--input-type=module", "-e", PROGRAM, directory, String(done)];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  let answered = done;
  for await (const line of createInterface(child.stdout)) {
    answered = Number(line);
    if (answered === commit) child.kill("SIGKILL");
  }
  expect(await closed).toEqual([null, "SIGKILL"]);
  return answered;
}

test("kill -9 amid moves, packs and compactions leaves every answered commit, and no half of one", async () => {
  const [directory, churn, dice] = [scratchDirectory(), new Churn(1), new Dice("kills")];
  for (let round = 0; round < 15; round++) {
    const answered = await killAt(directory, churn.commits, churn.commits + dice.between(1, 150));
    const wreck = await openWreck(directory, scratchDirectory());
    const [salvaged] = await texts(wreck, ["commits"]).finally(() => wreck.close());

    const store = await opened(levelDisk(directory));
    const stored = Number(await texts(store, ["commits"]));
    expect([stored - answered, Number(salvaged) - answered]).toEqual(
      [0, 0].map(() => expect.toBeOneOf([0, 1])),
    );
    while (churn.commits < stored) churn.next();
    expect([...store.damage, ...(await churn.mistakesIn(store))]).toEqual([]);
    await store.close();
  }
}, 120_000);
