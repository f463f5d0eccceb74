import type { Command } from "commander";
import { define } from "./define.js";

const backups = (): Promise<typeof import("./commands/backup.js")> => import("./commands/backup.js");
const carrying = (): Promise<typeof import("./commands/carry.js")> => import("./commands/carry.js");

const REPLACE = "replace the file without asking";

export function defineBackups(program: Command): void {
  define(program, "backup <file>", "write all that a running node stores to a file", [
    "-n mq2 backup mq2.backup",
    "-n mq2 backup - | gzip > mq2.backup.gz",
  ])
    .option("-y, --yes", REPLACE)
    .action(async (file: string, _, command: Command) =>
      (await backups()).backup(file, command.optsWithGlobals()),
    );
  define(program, "restore <file>", "make a stopped node's store from a backup", [
    "restore mq2.backup",
    "restore mq2.backup --data /var/lib/hopmq",
    "restore mq2.backup --dry-run",
  ])
    .option("--data <dir>", "the node's own directory (default: data/NODE)")
    .option("-y, --yes", "replace what the node has stored without asking")
    .option("--dry-run", "check the file, and change nothing")
    .action(async (file: string, _, command: Command) =>
      (await backups()).restore(file, command.optsWithGlobals()),
    );
}

/** Adds to `hopmq link`. */
export function defineCarrying(link: Command): void {
  define(link, "export <peer> <file>", "copy what waits for a neighbour to a file, to be carried there", [
    "-n mq1 link export mq2 /media/stick/mq1.queue",
  ])
    .option("-y, --yes", REPLACE)
    .action(async (peer: string, file: string, _, command: Command) =>
      (await carrying()).exportLink(peer, file, command.optsWithGlobals()),
    );
  define(link, "import <file>", "take in a file that a neighbour has exported, or its receipt", [
    "-n mq2 link import /media/stick/mq1.queue --receipt /media/stick/mq1.receipt",
    "-n mq1 link import /media/stick/mq1.receipt",
  ])
    .option("--receipt <file>", "write a receipt, with which the neighbour can let its copies go")
    .option("--again", "take all of the file, although it has been imported before")
    .option("-y, --yes", "replace the receipt's file without asking")
    .option("--dry-run", "check that the file is whole, and change nothing")
    .action(async (file: string, _, command: Command) =>
      (await carrying()).importLink(file, command.optsWithGlobals()),
    );
}

/** Adds to `hopmq store`. */
export function defineSalvage(store: Command): void {
  define(
    store,
    "salvage [node]",
    "give what can be read of a dead node's messages to the node that --node names",
    ["store salvage mq2 --dry-run", "-n mq3 store salvage --data /mnt/old-disk/hopmq"],
  )
    .option("--data <dir>", "the directory to read, which is not changed (default: data/NODE)")
    .option("--again", "deliver what was in its own queues, although the node remembers having had it")
    .option("--loose <file>", 'write the bodies that have lost their address to a file for "queue import"')
    .option("-y, --yes", REPLACE)
    .option("--dry-run", "say what can be read, and send nothing")
    .action(async (node: string | undefined, _, command: Command) =>
      (await import("./commands/salvage.js")).salvage(node, command.optsWithGlobals()),
    );
}
