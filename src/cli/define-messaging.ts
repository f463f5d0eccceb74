import type { Command } from "commander";
import { MAX_INLINE_BYTES, MAX_PRIORITY, MAX_WEIGHT } from "../model/limits.js";
import { parseReportEvents } from "../model/report.js";
import { formatSize, parseDuration, parseSize } from "../model/units.js";
import { define } from "./define.js";
import { addHeader, wholeNumber } from "./options.js";
import { stopSignal } from "./stop-signal.js";

const WHERE = "only messages that pass this CEL expression";

const subscriptionCommands = (): Promise<typeof import("./commands/subscription.js")> =>
  import("./commands/subscription.js");

export function defineMessaging(program: Command): void {
  sending(
    define(program, "send <address> [body]", "send a message, or one for each line", [
      "-n mq1 send orders@mq3 'two teas' -H till=4",
      "-n mq1 send orders@mq3 --file order.json --content-type application/json",
      "-n mq1 send logs@mq3 --lines < big.log",
      "-n hq send 'notices@store-*' 'closing at six'",
    ]),
  ).action(async (address: string, body: string | undefined, _, command: Command) => {
    const { send } = await import("./commands/send.js");
    await send(address, body, command.optsWithGlobals());
  });

  sending(
    define(program, "publish <topic> [body]", "send a message to every subscriber of a topic", [
      "-n mq1 publish prices.eu 'tea 2.40'",
      "-n mq1 publish catalogue.spring --file catalogue.json",
    ]),
  ).action(async (topic: string, body: string | undefined, _, command: Command) => {
    const { publish } = await import("./commands/send.js");
    await publish(topic, body, command.optsWithGlobals());
  });

  define(
    program,
    "receive <queue> [command...]",
    "take messages from a queue, and print them or run a command on each",
    [
      "-n mq3 receive orders",
      "-n mq3 receive orders --follow --json",
      "-n mq3 receive scans --follow --wait 5s --out inbox",
      "-n mq3 receive orders --follow -- ./ship.sh",
    ],
  )
    .option("--count <n>", "take this many (default: 1)", wholeNumber(1))
    .option("--where <expression>", WHERE)
    .option("--follow", "keep taking messages as they arrive")
    .option("--wait <duration>", "stop after this long with no message, such as 5s", parseDuration)
    .option("--out <dir>", "write each body to a file named by its id")
    .action(async (queue: string, words: string[], _, command: Command) => {
      const stop = stopSignal();
      const { receive } = await import("./commands/receive.js");
      await receive(queue, words, command.optsWithGlobals(), stop);
    });

  define(program, "watch <pattern>", "print what is published, for as long as the command runs", [
    "-n mq3 watch 'prices.*'",
    `-n mq3 watch 'orders.**' --where "type == 'paid'" --json`,
  ])
    .option("--where <expression>", WHERE)
    .option("--count <n>", "stop after this many", wholeNumber(1))
    .option("--wait <duration>", "stop after this long with no message, such as 5s", parseDuration)
    .action(async (pattern: string, _, command: Command) => {
      const stop = stopSignal();
      const { watch } = await import("./commands/receive.js");
      await watch(pattern, command.optsWithGlobals(), stop);
    });

  define(program, "bench", "measure rate and latency through running nodes", [
    "-n mq1 bench",
    "-n mq1 bench --to mq3 --count 500000 --size 256",
  ])
    .option("--count <n>", "how many messages to send", wholeNumber(1), 100_000)
    .option("--size <size>", `the size of each, up to ${formatSize(MAX_INLINE_BYTES)}`, parseSize, 1024)
    .option("--to <node>", "the node to receive at: a name or HOST:PORT (default: --node)")
    .action(async (_, command: Command) => {
      const { bench } = await import("./commands/bench.js");
      await bench(command.optsWithGlobals(), stopSignal());
    });
}

export function defineSubscribing(program: Command): void {
  const subscription = define(program, "subscription", "add, remove and list durable subscriptions", [
    "-n mq3 subscription add prices 'prices.**'",
    "-n mq3 subscription list",
  ]);
  const run =
    (name: "add" | "remove" | "bind" | "unbind") =>
    async (first: string, second: string, _: unknown, command: Command) =>
      (await subscriptionCommands())[name](first, second, command.optsWithGlobals());

  define(subscription, "add <queue> <pattern>", "have a queue collect what is published on matching topics", [
    "-n mq3 subscription add prices 'prices.**'",
    "-n mq3 subscription add large 'orders.*' --where 'body.total > 1000' --group review",
  ])
    .option("--where <expression>", WHERE)
    .option("--group <name>", "share one copy with the others of this group")
    .action(run("add"));
  define(subscription, "remove <queue> <pattern>", "end a subscription; the queue keeps its messages", [
    "-n mq3 subscription remove prices 'prices.**'",
  ]).action(run("remove"));
  define(subscription, "list", "list the node's subscriptions, and whether every node knows of them", [
    "-n mq3 subscription list",
    "subscription ls --json",
  ]).action(async (_, command: Command) => (await subscriptionCommands()).list(command.optsWithGlobals()));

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
  ).action(run("bind"));
  define(program, "unbind <address> <queue>", "undo a bind; the queue keeps its messages", [
    "-n mq3 unbind list:tills notices",
  ]).action(run("unbind"));

  define(program, "directory", "show what a node knows of subscriptions, lists, services and names", [
    "-n mq1 directory",
    "directory --json",
  ]).action(async (_, command: Command) => {
    const { directory } = await import("./commands/directory.js");
    await directory(command.optsWithGlobals());
  });
}

/** Adds the flags for what an expression can see of a message, beside its body. */
export function describing(command: Command): Command {
  return command
    .option("-H, --header <name=value>", "add a header; may be repeated", addHeader)
    .option("--type <type>", "what kind of message it is, such as order.paid")
    .option("--content-type <type>", "how the body is encoded, such as application/json")
    .option(
      "--priority <0-9>",
      "9 goes first (default: that of the topic, or 4)",
      wholeNumber(0, MAX_PRIORITY),
    );
}

/** Adds the flags for a message that is really sent. */
export function carrying(command: Command): Command {
  return describing(
    command.option("--file <file>", "read from this file and not from standard input"),
  ).option("--order-key <key>", "messages with the same key go to one consumer at a time, in order");
}

/** Adds the flags for the terms on which a service is provided. */
export function providing(command: Command): Command {
  return command
    .option(
      "--weight <n>",
      "for a service: the share among providers of the same priority (default: 1)",
      wholeNumber(1, MAX_WEIGHT),
    )
    .option(
      "--priority <0-9>",
      "for a service: lower ones get nothing while this can be reached (default: 4)",
      wholeNumber(0, MAX_PRIORITY),
    );
}

function sending(command: Command): Command {
  return carrying(command)
    .option("--lines", "send each line as a message, in order")
    .option(
      "--ttl <duration>",
      "drop the message unless it is received within this long, such as 1h",
      parseDuration,
    )
    .option(
      "--idempotency-key <key>",
      "store nothing if this key has been sent to the address before; with --lines, line N has KEY:N",
    )
    .option("--delay <duration>", "let no consumer have it for this long, such as 10m", parseDuration)
    .option("--deliver-at <time>", "or until this time, such as 2030-01-31T09:00+01:00")
    .option("--report <events>", "tell --reply-to of any of arrived,consumed,expired,dead-lettered", (list) =>
      parseReportEvents(list.split(",").map((event) => event.trim())),
    )
    .option("--reply-to <address>", "where an answer should go")
    .option("--correlation-id <id>", "ties an answer to its question");
}
