import { Option } from "commander";
import type { Command } from "commander";
import { parseDuration } from "../../model/units.js";
import { define, lazily } from "./define.js";
import { describing } from "./flags.js";

export function defineSchedule(program: Command): void {
  const nightly = "-n hq schedule add nightly list:tills close --cron '0 2 * * *' --timezone Europe/Paris";
  const schedule = define(program, "schedule", "add, remove and list recurring messages", [
    nightly,
    "-n hq schedule list",
  ]);

  describing(
    define(schedule, "add <name> <address> [body]", "have the node send a message by the calendar", [nightly])
      .requiredOption(
        "--cron <pattern>",
        "when: minute, hour, day, month and weekday; a second may come first",
      )
      .option("--timezone <zone>", "whose clocks the pattern means, such as Europe/Paris (default: UTC)")
      .addOption(
        new Option(
          "--missed <rule>",
          "what is sent for due times that were missed (default: latest)",
        ).choices(["latest", "skip"]),
      ),
  )
    .option("--ttl <duration>", "each message's time to live, such as 1h", parseDuration)
    .action(lazily(async () => (await import("../commands/schedule.js")).add));
  define(schedule, "remove <name>", "end a schedule that was added", [
    "-n hq schedule remove nightly",
  ]).action(lazily(async () => (await import("../commands/schedule.js")).remove));
  define(schedule, "list", "list the node's schedules, and when each is next due", [
    "-n hq schedule list",
    "schedule ls --json",
  ]).action(lazily(async () => (await import("../commands/schedule.js")).list));
}
