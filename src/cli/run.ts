import { CommanderError } from "commander";
import { toHopmqError } from "../model/errors.js";
import { EXIT, exitStatusOf } from "./exit-status.js";
import { createProgram } from "./program.js";
import { OutputClosed, printError } from "./terminal/output.js";

/** Carries out the command line of this process, and ends it. */
export async function run(): Promise<void> {
  const program = createProgram();
  const report = (thrown: unknown): number => {
    if (thrown instanceof OutputClosed) return EXIT.done;
    // Commander throws once it has shown the help or the version. Its complaints arrive as HopmqErrors.
    if (thrown instanceof CommanderError) return thrown.exitCode === 0 ? EXIT.done : EXIT.usage;
    const error = toHopmqError(thrown);
    printError(error, program.getOptionValue("json") === true);
    return exitStatusOf(error);
  };
  process.on("uncaughtException", (error) => process.exit(report(error)));

  try {
    await program.parseAsync();
  } catch (error) {
    process.exitCode = report(error);
  }
  // An input that is still open, or a connection that is still closing, must not keep a finished command alive.
  process.stderr.write("", () => process.exit());
}
