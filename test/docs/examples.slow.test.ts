import { afterAll, test } from "vitest";
import { cleanUp } from "../support/processes.js";
import { expectPageWorks } from "./page.js";

afterAll(cleanUp);

test("the README's examples print what it shows", async () => {
  await expectPageWorks("README.md", ["hopmq init", "hopmq up > up.log 2>&1 &"]);
});

test("the first run goes as it is written", async () => {
  await expectPageWorks("docs/first-run.md");
});

test("the examples of routing print what the page shows", async () => {
  await expectPageWorks("docs/routing.md", ["hopmq up > up.log 2>&1 &"]);
});

test("the examples of backup routes print what the page shows", async () => {
  await expectPageWorks("docs/failover.md");
});

test("the examples of services print what the page shows", async () => {
  await expectPageWorks("docs/services.md", ["hopmq up > up.log 2>&1 &"]);
});

test("the examples of schedules print what the page shows", async () => {
  await expectPageWorks("docs/schedules.md", ["hopmq up > up.log 2>&1 &"]);
});
