import { pino, stdTimeFunctions } from "pino";
import type { Logger } from "pino";
import { printable } from "../../model/text.js";
import { styled } from "./style.js";
import type { Style } from "./style.js";

export interface LogOptions {
  readonly logLevel: string;
  readonly json?: true;
}

interface LogRecord {
  readonly time: string;
  readonly level: string;
  readonly msg: string;
  readonly node?: string;
}

const LEVEL_STYLES: Record<string, Style> = { info: "green", warn: "yellow", error: "red" };

/** Logs to standard error: lines for people on a terminal, and JSON lines anywhere else. */
export function createLog({ logLevel, json }: LogOptions): Logger {
  const options = {
    level: logLevel,
    base: null,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (level: string) => ({ level }) },
  };
  if (json || !process.stderr.isTTY) return pino(options, process.stderr);
  return pino(options, { write: (line) => process.stderr.write(readable(JSON.parse(line) as LogRecord)) });
}

function readable({ time, level, msg, node = "", ...fields }: LogRecord): string {
  // Most fields repeat for programs what the message tells people.
  const untold = Object.entries<unknown>(fields).filter(
    ([, value]) => typeof value !== "string" || !msg.includes(value),
  );
  const details = untold.map(([name, value]) => {
    const bare = typeof value === "string" && /^\S+$/.test(value);
    return `${name}=${bare ? value : JSON.stringify(value)}`;
  });
  const paint = (style: Style, text: string): string => styled(style, printable(text), process.stderr);
  const parts = [
    paint("dim", new Date(time).toTimeString().slice(0, 8)),
    paint(LEVEL_STYLES[level] ?? "dim", level.padEnd(5)),
    paint("cyan", node),
    printable(msg),
    paint("dim", details.join(" ")),
  ];
  return `${parts.join(" ").trimEnd()}\n`;
}
