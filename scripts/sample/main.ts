// Stores what this release writes, for all later ones to open. Run it once for each release: npm run sample
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Stage } from "../../test/compatibility/stage.js";
import { cleanUp } from "../../test/support/processes.js";
import { sampleHq } from "./hq.js";
import { samplePostgres } from "./postgres.js";
import { sampleVault } from "./vault.js";

const { version } = JSON.parse(readFileSync("package.json", "utf8")) as { version: string };
const sample = join("test/compatibility/samples", version);
if (existsSync(sample)) {
  console.error(`${sample} exists. The sample of a release is never changed, so raise the version first.`);
  process.exit(1);
}

const unfinished = `${sample}.part`;
const stages = [new Stage(), new Stage(), new Stage()] as const;
try {
  mkdirSync(unfinished);
  await sampleVault(stages[0], unfinished);
  const facts = await sampleHq(stages[1], unfinished);
  await samplePostgres(stages[2], unfinished);
  writeFileSync(join(unfinished, "facts.json"), `${JSON.stringify(facts, null, 2)}\n`);
  renameSync(unfinished, sample);
  console.log(`Made ${sample}.`);
} finally {
  rmSync(unfinished, { recursive: true, force: true });
  for (const stage of stages) await stage.close();
  await cleanUp();
}
