// What several commands have in common.
import { Option } from "commander";
import type { Command } from "commander";
import { MAX_PRIORITY, MAX_WEIGHT } from "../../model/limits.js";
import { addHeader, wholeNumber } from "./parsers.js";

export const WHERE = "only messages that pass this CEL expression";
export const IGNORE_TTL = "also send dead letters whose time to live has ended";
export const REPLACE = "replace the file without asking";

export function logLevelOption(): Option {
  return new Option("--log-level <level>", "the least that is logged")
    .choices(["debug", "info", "warn", "error", "silent"])
    .default("info");
}

/** Adds the flags of a command that asks before it acts. */
export function destructive(command: Command): Command {
  return command
    .option("-y, --yes", "do not ask first")
    .option("--dry-run", "say what would go, and change nothing");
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
