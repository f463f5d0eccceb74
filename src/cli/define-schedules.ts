import { Option } from "commander";
import type { Command } from "commander";
import { parseDuration } from "../model/units.js";
import { describing } from "./define-messaging.js";
import { define } from "./define.js";

const commands = (): Promise<typeof import("./commands/schedule.js")> => import("./commands/schedule.js");

export function defineSchedules(program: Command): void {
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
    .action(async (name: string, address: string, body: string | undefined, _, command: Command) =>
      (await commands()).add(name, address, body, command.optsWithGlobals()),
    );
  define(schedule, "remove <name>", "end a schedule that was added", [
    "-n hq schedule remove nightly",
  ]).action(async (name: string, _, command: Command) =>
    (await commands()).remove(name, command.optsWithGlobals()),
  );
  define(schedule, "list", "list the node's schedules, and when each is next due", [
    "-n hq schedule list",
    "schedule ls --json",
  ]).action(async (_, command: Command) => (await commands()).list(command.optsWithGlobals()));
}
