import { spawn } from "node:child_process";
import type { Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";
import { printable, quote } from "../model/text.js";
import { systemCodeOf } from "./file-error.js";
import { readBody } from "./read-input.js";

/** How much of what a failed command wrote to standard error is passed on. */
const COMPLAINT_LENGTH = 1000;

/**
 * Runs a command, with no shell, on one message: the body is its input, and the other fields are in its environment.
 * Resolves with its output. Rejects with BAD_ARGUMENT if it cannot be started, and with an Error if it fails.
 */
export async function runCommand(
  [program = "", ...args]: readonly string[],
  message: Message,
): Promise<Buffer> {
  const child = spawn(program, args, { env: { ...process.env, ...environmentOf(message) } });
  const ended = new Promise<number | string>((resolve, reject) => {
    child.on("close", (status, signal) => resolve(status ?? String(signal)));
    child.on("error", (error) => {
      const cause = `Cannot run ${quote(program)} (${systemCodeOf(error)})`;
      reject(new HopmqError("BAD_ARGUMENT", `${cause}. Check its name, and that it is executable.`));
    });
  });
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint = (complaint + text).slice(-COMPLAINT_LENGTH);
    process.stderr.write(text.replace(/[^\n\t]+/g, printable));
  });
  // A command need not read its input.
  child.stdin.on("error", () => {});
  const input = message.stream();
  const fed = new Promise<void>((resolve, reject) => {
    child.on("close", () => resolve()).on("close", () => input.destroy());
    // The end of its input would tell the command that it has had the whole body.
    input.on("error", (error) => {
      child.kill("SIGKILL");
      reject(new Error(error.message));
    });
  });
  input.pipe(child.stdin);
  const output = readBody(child.stdout).catch((error: unknown) => {
    child.kill();
    throw error instanceof HopmqError ? new Error(`${program} wrote more than a message may hold.`) : error;
  });
  const [ending, body] = await Promise.all([ended, output, fed]);
  if (ending === 0) return body;
  const how = typeof ending === "number" ? `ended with status ${ending}` : `was killed by ${ending}`;
  throw new Error(`${program} ${how}. ${complaint}`.trim());
}

function environmentOf({ id, origin, address, type = "", headers }: Message): Record<string, string> {
  return {
    HOPMQ_ID: id,
    HOPMQ_ORIGIN: origin,
    // An environment cannot hold every character.
    HOPMQ_ADDRESS: printable(address),
    HOPMQ_TYPE: printable(type),
    HOPMQ_HEADERS: JSON.stringify(headers),
  };
}
