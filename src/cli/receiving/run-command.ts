import { spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { access, constants } from "node:fs/promises";
import { delimiter, join } from "node:path";
import type { Writable } from "node:stream";
import type { Message } from "../../client/index.js";
import { HopmqError, systemCodeOf } from "../../model/errors.js";
import { printable, quote } from "../../model/text.js";
import { readBody } from "../read-input.js";

/** How much of what a failed command wrote to standard error is passed on. */
const COMPLAINT_LENGTH = 1000;

/** Finding a mistyped name only when a message has come would cost that message an attempt, perhaps its last. */
export async function demandRunnable(program: string): Promise<void> {
  const { PATH } = process.env;
  // These searches follow rules of the system's own.
  if (process.platform === "win32" || PATH === undefined) return;
  const places = program.includes("/") ? [program] : PATH.split(delimiter).map((each) => join(each, program));
  await Promise.any(places.map((place) => access(place, constants.X_OK))).catch((all: AggregateError) => {
    throw unrunnable(program, all.errors[0]);
  });
}

function unrunnable(program: string, error: unknown): HopmqError {
  const cause = `Cannot run ${quote(program)} (${systemCodeOf(error)})`;
  return new HopmqError("BAD_ARGUMENT", `${cause}. Check its name, and that it is executable.`);
}

/**
 * Runs a command, with no shell, on one message: the body is its input, and the other fields are in its environment.
 * Resolves with its output. Rejects with BAD_ARGUMENT if it cannot be started, and with an Error if it fails.
 */
export async function runCommand(
  [program = "", ...args]: readonly string[],
  message: Message,
): Promise<Buffer> {
  const child = spawn(program, args, { env: { ...process.env, ...environmentOf(message) } });
  const ended = feed(child, program, message);
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint = (complaint + text).slice(-COMPLAINT_LENGTH);
    process.stderr.write(text.replace(/[^\n\t]+/g, printable));
  });
  const output = readBody(child.stdout).catch((error: unknown) => {
    child.kill();
    throw error instanceof HopmqError ? new Error(`${program} wrote more than a message may hold.`) : error;
  });
  const [failure, body] = await Promise.all([ended, output]);
  if (failure === undefined) return body;
  throw new Error(`${failure} ${complaint}`.trim());
}

/** Like `runCommand`, but what the command writes goes where this process's own output goes. */
export async function handToCommand(
  [program = "", ...args]: readonly string[],
  message: Message,
): Promise<void> {
  const env = { ...process.env, ...environmentOf(message) };
  const failure = await feed(
    spawn(program, args, { env, stdio: ["pipe", "inherit", "inherit"] }),
    program,
    message,
  );
  if (failure !== undefined) throw new Error(failure);
}

/** Gives a command the body, and resolves when it has ended: with how, if it failed. */
function feed(
  child: ChildProcess & { stdin: Writable },
  program: string,
  message: Message,
): Promise<string | undefined> {
  const input = message.stream();
  // A command need not read its input.
  input.pipe(child.stdin.on("error", () => {}));
  return new Promise((resolve, reject) => {
    // The end of its input would tell the command that it has had the whole body.
    input.on("error", (error) => {
      child.kill("SIGKILL");
      resolve(error.message);
    });
    child.on("close", (status, signal) => {
      const how = status === null ? `was killed by ${signal}` : `ended with status ${status}`;
      input.destroy();
      resolve(status === 0 ? undefined : `${program} ${how}.`);
    });
    child.on("error", (error) => reject(unrunnable(program, error)));
  });
}

function environmentOf({
  id,
  origin,
  address,
  attempt,
  size,
  type = "",
  headers,
}: Message): Record<string, string> {
  return {
    HOPMQ_ID: id,
    HOPMQ_ORIGIN: origin,
    HOPMQ_ATTEMPT: String(attempt),
    HOPMQ_SIZE: String(size),
    // An environment cannot hold every character.
    HOPMQ_ADDRESS: printable(address),
    HOPMQ_TYPE: printable(type),
    HOPMQ_HEADERS: JSON.stringify(headers),
  };
}
