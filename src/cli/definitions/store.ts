import type { Command } from "commander";
import { define, lazily } from "./define.js";
import { REPLACE } from "./flags.js";

export function defineStore(program: Command): void {
  const store = define(program, "store", "examine, move or salvage a stopped node's data", [
    "store verify mq1",
  ]);
  define(store, "verify [node]", "read everything that is stored, and name any damage", [
    "store verify mq1",
    "store verify --data /var/lib/hopmq",
  ])
    .option("--data <dir>", "the node's own directory (default: the topology's store, or data/NODE)")
    .action(lazily(async () => (await import("../commands/store.js")).verify));
  define(store, "migrate <node>", "move a store between a directory and PostgreSQL, either way", [
    "store migrate hq --to postgres://hopmq@127.0.0.1/hopmq",
    "store migrate hq --from /var/lib/hopmq",
  ])
    .option(
      "--from <place>",
      "a directory or a postgres:// URL (default: the topology's store, or data/NODE)",
    )
    .option("--to <place>", "the same, and empty (default: the same)")
    .action(lazily(async () => (await import("../commands/store.js")).migrate));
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
    .action(lazily(async () => (await import("../commands/salvage.js")).salvage));
}
