import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, onTestFinished, test } from "vitest";
import { ROOT } from "../package/shell.js";
import { Postgres, WITHOUT_POSTGRES } from "../support/postgres.js";
import { cleanUp } from "../support/processes.js";
import { expectTextWorks } from "./page.js";

afterAll(cleanUp);

const recipes = readFileSync(join(ROOT, "docs/recovery.md"), "utf8").split(/^## /m).slice(1);

const DATABASE = "postgres://hopmq@127.0.0.1/hopmq";

for (const recipe of recipes) {
  const needsDatabase = recipe.includes(DATABASE);
  test.skipIf(needsDatabase && WITHOUT_POSTGRES)(recipe.slice(0, recipe.indexOf("\n")), async () => {
    const postgres = needsDatabase ? await Postgres.create() : undefined;
    onTestFinished(() => postgres?.destroy());
    const before = recipe.includes("# hopmq.yaml") ? [] : ["hopmq init"];
    await expectTextWorks(recipe.replace(DATABASE, postgres?.url() ?? ""), before);
  });
}
