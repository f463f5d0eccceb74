import { Option } from "commander";
import type { Command } from "commander";
import { HopmqError } from "../model/errors.js";
import { withoutPassword } from "../model/text.js";

/** Adds a command. `usage` is its name and arguments, and each example is what follows `hopmq`. */
export function define(parent: Command, usage: string, summary: string, examples: string[]): Command {
  const command = parent.command(usage).description(summary);
  if (command.name() === "list") command.alias("ls");
  return describe(command, examples);
}

/** Puts examples in a command's help, and points to that help when the command is misused. */
export function describe(command: Command, examples: string[]): Command {
  return command
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  hopmq ${example}`).join("\n")}`)
    .exitOverride((error) => {
      if (error.exitCode === 0 || error.code === "commander.help") throw error;
      const [complaint = "", hint] = withoutPassword(error.message)
        .replace(/^error: /, "")
        .split("\n(Did you mean");
      const sentence = complaint.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
      const guess = hint === undefined ? "" : ` Did you mean${hint.slice(0, -1)}`;
      throw new HopmqError("BAD_ARGUMENT", `${sentence}${guess} See ${fullName(command)} --help.`);
    });
}

export function logLevelOption(): Option {
  return new Option("--log-level <level>", "the least that is logged")
    .choices(["debug", "info", "warn", "error", "silent"])
    .default("info");
}

function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}
