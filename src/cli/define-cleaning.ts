import type { Command } from "commander";
import { MAX_PEEK } from "../model/limits.js";
import { parseDuration } from "../model/units.js";
import { define } from "./define.js";
import { wholeNumber } from "./options.js";

const cleaning = (): Promise<typeof import("./commands/clean.js")> => import("./commands/clean.js");
const letters = (): Promise<typeof import("./commands/dead-letter.js")> =>
  import("./commands/dead-letter.js");

const WHERE = "only messages that pass this CEL expression";
const IGNORE_TTL = "also send dead letters whose time to live has ended";

export function destructive(command: Command): Command {
  return command
    .option("-y, --yes", "do not ask first")
    .option("--dry-run", "say what would go, and change nothing");
}

function selecting(command: Command): Command {
  return destructive(command)
    .option("--where <expression>", WHERE)
    .option(
      "--older-than <duration>",
      "only messages that have waited here longer, such as 7d",
      parseDuration,
    );
}

/** Adds to `hopmq queue`. */
export function defineCleaning(queue: Command): void {
  selecting(
    define(queue, "purge <queue>", "remove the messages that wait in a queue", [
      "-n mq1 queue purge to_mq2 --dry-run",
      `-n mq3 queue purge orders --where "type == 'test'" --older-than 1h`,
    ]),
  ).action(async (name: string, _, command: Command) =>
    (await cleaning()).purge(name, command.optsWithGlobals()),
  );
  selecting(
    define(queue, "move <from> <to>", "move waiting messages to another queue, here or on another node", [
      "-n mq3 queue move ordres orders",
      "-n mq3 queue move orders review@mq1 --where 'body.total > 1000' --count 10",
    ]),
  )
    .option("--count <n>", "move at most this many", wholeNumber(1))
    .option("--ignore-ttl", IGNORE_TTL)
    .action(async (from: string, to: string, _, command: Command) =>
      (await cleaning()).move(from, to, command.optsWithGlobals()),
    );
  define(queue, "export <queue> [file]", "write a queue's messages as JSON Lines, and leave them in it", [
    "-n mq3 queue export orders orders.jsonl",
    "-n mq3 queue export dead-letters | gzip > letters.jsonl.gz",
  ])
    .option("-y, --yes", "replace the file without asking")
    .action(async (name: string, file: string | undefined, _, command: Command) =>
      (await import("./commands/export.js")).exportQueue(name, file, command.optsWithGlobals()),
    );
  define(queue, "import <queue> [file]", "add the messages of an export to a local queue", [
    "-n mq3 queue import orders orders.jsonl",
  ])
    .option("--again", "import the file from its start, although it has been imported before")
    .option("--dry-run", "check the file, and change nothing")
    .action(async (name: string, file: string | undefined, _, command: Command) =>
      (await import("./commands/import.js")).importQueue(name, file, command.optsWithGlobals()),
    );
}

export function defineDeadLetters(program: Command): void {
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
    .action(async (_, command: Command) => (await letters()).list(command.optsWithGlobals()));
  define(group, "show <id>", "show one with its reason, its way and its body", [
    "-n mq3 dead-letter show mq1.4f9k2m7x0qzc.17",
  ]).action(async (id: string, _, command: Command) => (await letters()).show(id, command.optsWithGlobals()));
  choosing(
    define(group, "retry [ids...]", "send them where they were meant to go, with fresh attempts", [
      "-n mq3 dead-letter retry mq1.4f9k2m7x0qzc.17",
      "-n mq3 dead-letter retry --all --dry-run",
    ]),
  )
    .option("--ignore-ttl", IGNORE_TTL)
    .action(async (ids: string[], _, command: Command) =>
      (await letters()).retry(ids, command.optsWithGlobals()),
    );
  choosing(
    define(group, "drop [ids...]", "remove them for good", ["-n mq3 dead-letter drop --all --yes"]),
  ).action(async (ids: string[], _, command: Command) =>
    (await letters()).drop(ids, command.optsWithGlobals()),
  );
}
