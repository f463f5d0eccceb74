import type { Command } from "commander";
import { define, lazily } from "./define.js";
import { REPLACE } from "./flags.js";

export function defineBackups(program: Command): void {
  define(program, "backup <file>", "write all that a running node stores to a file", [
    "-n mq2 backup mq2.backup",
    "-n mq2 backup - | gzip > mq2.backup.gz",
  ])
    .option("-y, --yes", REPLACE)
    .action(lazily(async () => (await import("../commands/backup.js")).backup));
  define(program, "restore <file>", "make a stopped node's store from a backup", [
    "restore mq2.backup",
    "restore mq2.backup --data /var/lib/hopmq",
    "restore mq2.backup --dry-run",
  ])
    .option("--data <dir>", "the node's own directory (default: data/NODE)")
    .option("-y, --yes", "replace what the node has stored without asking")
    .option("--dry-run", "check the file, and change nothing")
    .action(lazily(async () => (await import("../commands/backup.js")).restore));
}
