import type { Command } from "commander";
import { define, lazily } from "./define.js";
import { REPLACE } from "./flags.js";

export function defineLink(program: Command): void {
  const link = define(program, "link", "list, pause and resume links, and carry their queues as files", [
    "-n mq2 link list",
  ]);

  define(link, "list", "show the state of the link to each neighbour", [
    "-n mq2 link list",
    "link ls --json",
  ]).action(lazily(async () => (await import("../commands/link.js")).list));
  define(link, "pause <peer>", "hold messages back in both directions", ["-n mq1 link pause mq2"]).action(
    lazily(async () => (await import("../commands/link.js")).pause),
  );
  define(link, "resume <peer>", "let messages flow again", ["-n mq1 link resume mq2"]).action(
    lazily(async () => (await import("../commands/link.js")).resume),
  );
  define(link, "export <peer> <file>", "copy what waits for a neighbour to a file, to be carried there", [
    "-n mq1 link export mq2 /media/stick/mq1.queue",
  ])
    .option("-y, --yes", REPLACE)
    .action(lazily(async () => (await import("../commands/carry.js")).exportLink));
  define(link, "import <file>", "take in a file that a neighbour has exported, or its receipt", [
    "-n mq2 link import /media/stick/mq1.queue --receipt /media/stick/mq1.receipt",
    "-n mq1 link import /media/stick/mq1.receipt",
  ])
    .option("--receipt <file>", "write a receipt, with which the neighbour can let its copies go")
    .option("--again", "take all of the file, although it has been imported before")
    .option("-y, --yes", "replace the receipt's file without asking")
    .option("--dry-run", "check that the file is whole, and change nothing")
    .action(lazily(async () => (await import("../commands/carry.js")).importLink));
}
