import type { Clock } from "./clock.js";

/** The part of a pino logger that hopmq uses. Nothing is ever logged for each message. */
export interface Log {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export const silentLog: Log = { debug() {}, info() {}, warn() {}, error() {} };

const QUIET_MS = 60_000;
const MAX_LINES_WHILE_QUIET = 100;

/** For what outsiders can cause at any rate: each line at most once a minute, and only so many lines. */
export function sparingly(log: Log, clock: Clock): Log {
  const said = new Set<string>();
  let since = clock.now();
  const at =
    (level: keyof Log) =>
    (fields: object, message: string): void => {
      if (clock.now() - since >= QUIET_MS) {
        said.clear();
        since = clock.now();
      }
      if (said.has(message) || said.size >= MAX_LINES_WHILE_QUIET) return;
      said.add(message);
      log[level](fields, message);
    };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
