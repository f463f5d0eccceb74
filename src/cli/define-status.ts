import { InvalidArgumentError, Option } from "commander";
import type { Command } from "commander";
import { formatDuration, parseDuration } from "../model/units.js";
import { describing } from "./define-messaging.js";
import { define } from "./define.js";

export function defineStatus(program: Command): void {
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
    .action(async (nodes: string[], _, command: Command) =>
      (await import("./commands/status.js")).status(nodes, command.optsWithGlobals()),
    );

  describing(
    define(
      program,
      "trace <address> [body]",
      "send a probe the way that a message would go, and show each hop",
      ["-n mq1 trace orders@mq3", "-n hq trace topic:prices.eu", "-n hq trace sales@hq --at store-042"],
    ),
  )
    .option("--wait <duration>", "how long the probe has (default: 5s)", durationWithin(1, 60_000))
    .action(async (address: string, body: string | undefined, _, command: Command) =>
      (await import("./commands/trace.js")).trace(address, body, command.optsWithGlobals()),
    );
}

function durationWithin(leastMs: number, mostMs: number): (text: string) => number {
  return (text) => {
    const ms = parseDuration(text);
    if (ms >= leastMs && ms <= mostMs) return ms;
    throw new InvalidArgumentError(
      `Write a duration from ${formatDuration(leastMs)} to ${formatDuration(mostMs)}.`,
    );
  };
}
