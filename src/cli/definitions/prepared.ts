import type { Command } from "commander";
import { define, lazily } from "./define.js";
import { destructive } from "./flags.js";

export function definePrepared(program: Command): void {
  const id = "mq1.4f9k2m7x0qzc.17-0";
  const group = define(program, "prepared", "list and decide transactions that wait for a decision", [
    "-n mq1 prepared list --parked",
    `-n mq1 prepared commit ${id}`,
  ]);

  define(group, "list", "list the undecided transactions, oldest first", [
    "-n mq1 prepared list",
    "prepared ls --parked --producer shop --json",
  ])
    .option("--parked", "only those that the node has stopped asking about")
    .option("--producer <name>", "only those of this producer")
    .action(lazily(async () => (await import("../commands/prepared.js")).list));
  destructive(
    define(group, "commit <ids...>", "send their messages", [`-n mq1 prepared commit ${id} --yes`]),
  ).action(lazily(async () => (await import("../commands/prepared.js")).commit));
  destructive(
    define(group, "rollback <ids...>", "drop their messages for good", [
      `-n mq1 prepared rollback ${id} --yes`,
    ]),
  ).action(lazily(async () => (await import("../commands/prepared.js")).rollback));
}
