import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, test } from "vitest";
import { ROOT } from "../package/shell.js";
import { cleanUp } from "../support/processes.js";
import { expectTextWorks } from "./page.js";

afterAll(cleanUp);

const recipes = readFileSync(join(ROOT, "docs/recovery.md"), "utf8").split(/^## /m).slice(1);

test.each(recipes.map((recipe) => [recipe.split("\n")[0], recipe]))("%s", (_, recipe) =>
  expectTextWorks(recipe, ["hopmq init"]),
);
