import { HopmqError, messageOf } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { remark } from "../terminal/output.js";
import { handToCommand } from "./run-command.js";
import type { Sink } from "./sinks.js";

/** Runs a command on each message. One on which it fails is retried, and its acknowledgement then does nothing. */
export function commandSink(command: readonly string[], failed: () => void): Sink {
  return async (messages) => {
    for (const message of messages) {
      try {
        await handToCommand(command, message);
      } catch (error) {
        // A command that cannot be started would use up the attempts of every message.
        if (error instanceof HopmqError) throw error;
        remark(printable(`${message.id} failed on attempt ${message.attempt}: ${messageOf(error)}`));
        failed();
        void message.retry({ why: error });
      }
    }
  };
}
