import type { Command } from "commander";
import { MAX_PEEK } from "../../model/limits.js";
import { define, lazily } from "./define.js";
import { destructive, IGNORE_TTL, WHERE } from "./flags.js";
import { wholeNumber } from "./parsers.js";

export function defineDeadLetter(program: Command): void {
  const group = define(program, "dead-letter", "list, retry and drop dead letters and invalid messages", [
    "-n mq3 dead-letter list",
    "-n mq3 dead-letter retry --all",
  ]);
  const choosing = (command: Command): Command =>
    destructive(command)
      .option("--all", "all of them")
      .option("--where <expression>", `with --all, ${WHERE}`);

  define(group, "list", "list what is in dead-letters and invalid-messages, and why", [
    "-n mq3 dead-letter list",
    "dead-letter ls --count 1000 --json",
  ])
    .option("--count <n>", "show at most this many", wholeNumber(1, MAX_PEEK), 1000)
    .action(lazily(async () => (await import("../commands/dead-letter.js")).list));
  define(group, "show <id>", "show one with its reason, its way and its body", [
    "-n mq3 dead-letter show mq1.4f9k2m7x0qzc.17",
  ]).action(lazily(async () => (await import("../commands/dead-letter.js")).show));
  choosing(
    define(group, "retry [ids...]", "send them where they were meant to go, with fresh attempts", [
      "-n mq3 dead-letter retry mq1.4f9k2m7x0qzc.17",
      "-n mq3 dead-letter retry --all --dry-run",
    ]),
  )
    .option("--ignore-ttl", IGNORE_TTL)
    .action(lazily(async () => (await import("../commands/dead-letter.js")).retry));
  choosing(
    define(group, "drop [ids...]", "remove them for good", ["-n mq3 dead-letter drop --all --yes"]),
  ).action(lazily(async () => (await import("../commands/dead-letter.js")).drop));
}
