import assert from "node:assert";
import type { Command } from "commander";
import { HopmqError } from "../../model/errors.js";
import { withoutPassword } from "../../model/text.js";
import { stopSignal } from "../stop-signal.js";

type Handler = (...args: never[]) => Promise<void>;
type Action = (this: Command) => Promise<void>;

/** Adds a command. `usage` is its name and arguments, and each example is what follows `hopmq`. */
export function define(parent: Command, usage: string, summary: string, examples: string[]): Command {
  const command = parent.command(usage).description(summary);
  if (command.name() === "list") command.alias("ls");
  return withHelp(command, examples);
}

/** Puts examples in a command's help, and points to that help when the command is misused. */
export function withHelp(command: Command, examples: string[]): Command {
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

/**
 * The action that calls what `load` gives, with the command's arguments and then its options. Loading every library
 * takes several times as long as a short command runs, so each imports its own, and only when it is run.
 */
export function lazily(load: () => Promise<Handler>): Action {
  return async function () {
    await call(await load(), [...this.processedArgs, this.optsWithGlobals()]);
  };
}

/** Likewise, with a last argument that aborts at Ctrl-C, even if that comes during the import. */
export function untilStopped(load: () => Promise<Handler>): Action {
  return async function () {
    const stop = stopSignal();
    await call(await load(), [...this.processedArgs, this.optsWithGlobals(), stop]);
  };
}

/** Commander knows the arguments only from a usage line, so it has no types for them. */
function call(handler: Handler, args: unknown[]): Promise<void> {
  assert(handler.length === args.length, `${handler.name} does not take the arguments of its command`);
  return handler(...(args as never[]));
}

function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}
