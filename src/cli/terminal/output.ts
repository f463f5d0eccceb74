import { fstatSync, writeFileSync } from "node:fs";
import { systemCodeOf } from "../../model/errors.js";
import type { HopmqError } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { fileError } from "../file-error.js";
import type { GlobalOptions } from "../options.js";
import { styled } from "./style.js";

/** Whatever was reading standard output has gone, as `head` does when it has had enough. */
export class OutputClosed extends Error {}

export const outputIsFile = fstatSync(process.stdout.fd).isFile();

// A failed write is reported to its own callback. Without a listener it would also be thrown.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

/** Resolves once the operating system has all of `data`. */
export async function write(data: string | Uint8Array): Promise<void> {
  try {
    // Node's own stream for a file takes a short write, on a disk that has just filled, for a whole one.
    if (outputIsFile) return writeFileSync(process.stdout.fd, data);
    await new Promise<void>((resolve, reject) => {
      process.stdout.write(data, (error) => (error ? reject(error) : resolve()));
    });
  } catch (error) {
    if (["EPIPE", "ECONNRESET"].includes(systemCodeOf(error))) throw new OutputClosed();
    throw fileError("write to standard output", error, "INTERNAL");
  }
}

export function print(text: string): Promise<void> {
  return write(`${text}\n`);
}

/** Prints `value` under `--json`, and otherwise the same for people. */
export function printResult({ json }: GlobalOptions, value: object, text: string): Promise<void> {
  return print(json ? toJson(value) : text);
}

/** One line. JSON lets some control characters through, and their escapes mean the same to a parser. */
export function toJson(value: object): string {
  return printable(JSON.stringify(value));
}

/** Something for the person at the keyboard that is not part of the result. */
export function remark(text: string): void {
  process.stderr.write(`${text}\n`);
}

export function printError(error: HopmqError, json: boolean): void {
  if (json) return remark(toJson(error));
  // A topology's mistakes take a line each, which begins with FILE:LINE:COLUMN for an editor to follow.
  if (error.code === "BAD_TOPOLOGY") return remark(error.message.split("\n").map(printable).join("\n"));
  remark(`${styled("red", "hopmq:", process.stderr)} ${printable(error.message)}`);
}
