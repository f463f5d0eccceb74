import type { Command } from "commander";
import { MAX_INLINE_BYTES } from "../../model/limits.js";
import { parseReportEvents } from "../../model/report.js";
import { formatSize, parseDuration, parseSize } from "../../model/units.js";
import { define, lazily, untilStopped } from "./define.js";
import { carrying, WHERE } from "./flags.js";
import { wholeNumber } from "./parsers.js";

export function defineMessaging(program: Command): void {
  sending(
    define(program, "send <address> [body]", "send a message, or one for each line", [
      "-n mq1 send orders@mq3 'two teas' -H till=4",
      "-n mq1 send orders@mq3 --file order.json --content-type application/json",
      "-n mq1 send logs@mq3 --lines < big.log",
      "-n hq send 'notices@store-*' 'closing at six'",
    ]),
  ).action(lazily(async () => (await import("../commands/send.js")).send));

  sending(
    define(program, "publish <topic> [body]", "send a message to every subscriber of a topic", [
      "-n mq1 publish prices.eu 'tea 2.40'",
      "-n mq1 publish catalogue.spring --file catalogue.json",
    ]),
  ).action(lazily(async () => (await import("../commands/send.js")).publish));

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
    .action(untilStopped(async () => (await import("../commands/receive.js")).receive));

  define(program, "watch <pattern>", "print what is published, for as long as the command runs", [
    "-n mq3 watch 'prices.*'",
    `-n mq3 watch 'orders.**' --where "type == 'paid'" --json`,
  ])
    .option("--where <expression>", WHERE)
    .option("--count <n>", "stop after this many", wholeNumber(1))
    .option("--wait <duration>", "stop after this long with no message, such as 5s", parseDuration)
    .action(untilStopped(async () => (await import("../commands/receive.js")).watch));

  define(program, "bench", "measure rate and latency through running nodes", [
    "-n mq1 bench",
    "-n mq1 bench --to mq3 --count 500000 --size 256",
  ])
    .option("--count <n>", "how many messages to send", wholeNumber(1), 100_000)
    .option("--size <size>", `the size of each, up to ${formatSize(MAX_INLINE_BYTES)}`, parseSize, 1024)
    .option("--to <node>", "the node to receive at: a name or HOST:PORT (default: --node)")
    .action(lazily(async () => (await import("../commands/bench.js")).bench));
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
