import type { Command } from "commander";
import { define, lazily } from "./define.js";
import { providing, WHERE } from "./flags.js";

export function defineSubscribing(program: Command): void {
  const subscription = define(program, "subscription", "add, remove and list durable subscriptions", [
    "-n mq3 subscription add prices 'prices.**'",
    "-n mq3 subscription list",
  ]);

  define(subscription, "add <queue> <pattern>", "have a queue collect what is published on matching topics", [
    "-n mq3 subscription add prices 'prices.**'",
    "-n mq3 subscription add large 'orders.*' --where 'body.total > 1000' --group review",
  ])
    .option("--where <expression>", WHERE)
    .option("--group <name>", "share one copy with the others of this group")
    .action(lazily(async () => (await import("../commands/subscription.js")).add));
  define(subscription, "remove <queue> <pattern>", "end a subscription; the queue keeps its messages", [
    "-n mq3 subscription remove prices 'prices.**'",
  ]).action(lazily(async () => (await import("../commands/subscription.js")).remove));
  define(subscription, "list", "list the node's subscriptions, and whether every node knows of them", [
    "-n mq3 subscription list",
    "subscription ls --json",
  ]).action(lazily(async () => (await import("../commands/subscription.js")).list));

  providing(
    define(
      program,
      "bind <address> <queue>",
      "make a queue a list's member, a service's provider, or a name's user",
      [
        "-n mq3 bind list:tills notices",
        "-n mq3 bind service:billing invoices --weight 2",
        "-n mq3 bind user:alice inbox",
      ],
    ),
  ).action(lazily(async () => (await import("../commands/subscription.js")).bind));
  define(program, "unbind <address> <queue>", "undo a bind; the queue keeps its messages", [
    "-n mq3 unbind list:tills notices",
  ]).action(lazily(async () => (await import("../commands/subscription.js")).unbind));

  define(program, "directory", "show what a node knows of subscriptions, lists, services and names", [
    "-n mq1 directory",
    "directory --json",
  ]).action(lazily(async () => (await import("../commands/directory.js")).directory));
}
