import type { Command } from "commander";
import { destructive } from "./define-cleaning.js";
import { define } from "./define.js";

const commands = (): Promise<typeof import("./commands/prepared.js")> => import("./commands/prepared.js");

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
    .action(async (_, command: Command) => (await commands()).list(command.optsWithGlobals()));
  for (const [decision, summary] of [
    ["commit", "send their messages"],
    ["rollback", "drop their messages for good"],
  ] as const) {
    destructive(
      define(group, `${decision} <ids...>`, summary, [`-n mq1 prepared ${decision} ${id} --yes`]),
    ).action(async (ids: string[], _, command: Command) =>
      (await commands()).decide(decision, ids, command.optsWithGlobals()),
    );
  }
}
