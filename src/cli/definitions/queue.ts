import type { Command } from "commander";
import { MAX_PEEK } from "../../model/limits.js";
import { parseDuration } from "../../model/units.js";
import { define, lazily } from "./define.js";
import { destructive, IGNORE_TTL, REPLACE, WHERE } from "./flags.js";
import { wholeNumber } from "./parsers.js";

export function defineQueue(program: Command): void {
  const queue = define(program, "queue", "list, inspect, create, clean, export and import queues", [
    "-n mq1 queue list",
    "-n mq1 queue peek to_mq2",
  ]);

  define(queue, "list", "list the local queues and transmit queues", [
    "-n mq1 queue list",
    "queue ls --json",
  ]).action(lazily(async () => (await import("../commands/queue.js")).list));
  define(queue, "show <queue>", "show a queue's depth, limits and lanes", [
    "-n mq1 queue show to_mq2",
  ]).action(lazily(async () => (await import("../commands/queue.js")).show));
  define(queue, "peek <queue>", "show messages without taking them", [
    "-n mq3 queue peek orders",
    "-n mq3 queue peek dead-letters --count 100 --json",
  ])
    .option("--count <n>", "show at most this many", wholeNumber(1, MAX_PEEK), 10)
    .action(lazily(async () => (await import("../commands/peek.js")).peek));
  define(queue, "create <queue>", "create a local queue, unless it exists", [
    "-n mq3 queue create orders",
  ]).action(lazily(async () => (await import("../commands/queue.js")).create));
  destructive(
    define(queue, "delete <queue>", "delete a local queue and its messages", [
      "-n mq3 queue delete orders --yes",
    ]),
  ).action(lazily(async () => (await import("../commands/clean.js")).remove));
  selecting(
    define(queue, "purge <queue>", "remove the messages that wait in a queue", [
      "-n mq1 queue purge to_mq2 --dry-run",
      `-n mq3 queue purge orders --where "type == 'test'" --older-than 1h`,
    ]),
  ).action(lazily(async () => (await import("../commands/clean.js")).purge));
  selecting(
    define(queue, "move <from> <to>", "move waiting messages to another queue, here or on another node", [
      "-n mq3 queue move ordres orders",
      "-n mq3 queue move orders review@mq1 --where 'body.total > 1000' --count 10",
    ]),
  )
    .option("--count <n>", "move at most this many", wholeNumber(1))
    .option("--ignore-ttl", IGNORE_TTL)
    .action(lazily(async () => (await import("../commands/clean.js")).move));
  define(queue, "export <queue> [file]", "write a queue's messages as JSON Lines, and leave them in it", [
    "-n mq3 queue export orders orders.jsonl",
    "-n mq3 queue export dead-letters | gzip > letters.jsonl.gz",
  ])
    .option("-y, --yes", REPLACE)
    .action(lazily(async () => (await import("../commands/export.js")).exportQueue));
  define(queue, "import <queue> [file]", "add the messages of an export to a local queue", [
    "-n mq3 queue import orders orders.jsonl",
  ])
    .option("--again", "import the file from its start, although it has been imported before")
    .option("--dry-run", "check the file, and change nothing")
    .action(lazily(async () => (await import("../commands/import.js")).importQueue));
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
