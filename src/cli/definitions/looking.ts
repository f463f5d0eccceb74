import { Option } from "commander";
import type { Command } from "commander";
import { parseDuration } from "../../model/units.js";
import { define, lazily } from "./define.js";
import { describing } from "./flags.js";
import { durationWithin } from "./parsers.js";

export function defineLooking(program: Command): void {
  define(program, "status [nodes...]", "show the whole network, or some nodes of it, with trouble first", [
    "-n hq status",
    "-n hq status --watch",
    "-n hq status 'store-0*' --all",
    "-n hq status --fail-on critical --patience 1h --json",
  ])
    .option("--all", "leave out no trouble, queue or node")
    .option(
      "--wait <duration>",
      "how long other nodes have to answer (default: 1.5s)",
      durationWithin(1, 60_000),
    )
    .option(
      "--patience <duration>",
      "a message that has waited longer is trouble (default: 5m)",
      parseDuration,
    )
    .addOption(
      new Option("--fail-on <level>", "the least trouble that makes the exit status 1")
        .choices(["warning", "critical", "never"])
        .default("warning"),
    )
    .option("--watch", "look again and again, until stopped")
    .addOption(
      new Option("--interval <duration>", "the pause between two looks")
        .argParser(durationWithin(100, 86_400_000))
        .default(5000, "5s")
        .implies({ watch: true }),
    )
    .action(lazily(async () => (await import("../commands/status.js")).status));

  describing(
    define(
      program,
      "trace <address> [body]",
      "send a probe the way that a message would go, and show each hop",
      ["-n mq1 trace orders@mq3", "-n hq trace topic:prices.eu", "-n hq trace sales@hq --at store-042"],
    ),
  )
    .option("--wait <duration>", "how long the probe has (default: 5s)", durationWithin(1, 60_000))
    .action(lazily(async () => (await import("../commands/trace.js")).trace));

  define(program, "locate [id]", "show where a message is now, and when it passed each node", [
    "-n hq locate store-042.7hq2m9k4x1zc.17",
    "-n hq locate --idempotency-key sale-1009 --at store-042",
  ])
    .option("--idempotency-key <key>", "find it by the key that it was sent with at this node")
    .action(lazily(async () => (await import("../commands/locate.js")).locate));

  define(
    program,
    "doctor [node]",
    "check a node's disk, ports, neighbours, clock and certificate, running or not",
    [
      "doctor mq1",
      "doctor store-042 --topology /etc/hopmq/hopmq.yaml --data /var/lib/hopmq",
      "-n hq doctor --at store-042",
    ],
  )
    .option("--data <dir>", "the node's own directory, for when it is not running (default: data/NODE)")
    .action(lazily(async () => (await import("../commands/doctor.js")).doctor));
}
