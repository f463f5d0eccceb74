import { fdatasync } from "node:fs";
import { mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Message } from "../../client/index.js";
import { printable, quote } from "../../model/text.js";
import { MiB } from "../../model/units.js";
import { fileError } from "../file-error.js";
import { asJsonLine } from "../json-line.js";
import { outputIsFile, print, toJson, write } from "../terminal/output.js";

/** Where received messages go. Once it resolves they are safely there, and may be acknowledged. */
export type Sink = (messages: readonly Message[]) => Promise<void>;

const SYNC_BYTES = 4 * MiB;
const NEWLINE = Buffer.from("\n");

/** Enough to keep every thread of the pool that does the syncing busy. */
const FILES_AT_ONCE = 16;

/** Gives the body of a large message, as when it shows progress. */
export type BodyReader = (message: Message) => AsyncIterable<Buffer>;

const plainly: BodyReader = (message) => message.stream();

export function outputSink(json: boolean, read = plainly): Sink {
  const format = (messages: readonly Message[]): string | Buffer => {
    if (json) return messages.map((message) => `${toJson(message)}\n`).join("");
    return forOutput(Buffer.concat(messages.flatMap(({ body }) => [body, NEWLINE])));
  };
  const stream = async (message: Message): Promise<void> => {
    if (json) for await (const part of asJsonLine(message.toJSON(), read(message))) await write(part);
    else for await (const chunk of read(message)) await write(forOutput(chunk));
    await write(NEWLINE);
  };
  return async (messages) => {
    if (!messages.some(({ large }) => large)) await write(format(messages));
    else for (const message of messages) await (message.large ? stream(message) : write(format([message])));
    if (outputIsFile) await promisify(fdatasync)(process.stdout.fd);
  };
}

function forOutput(bytes: Buffer): string | Buffer {
  return process.stdout.isTTY ? bytes.toString().replace(/[^\n\t]+/g, printable) : bytes;
}

export async function directorySink(directory: string, json: boolean, read = plainly): Promise<Sink> {
  const explain = (error: unknown): never => {
    throw fileError(`write in ${quote(directory)}`, error);
  };
  // An id is a node's name, a token and a number, all checked on arrival, so it cannot lead elsewhere.
  const pathOf = ({ id }: Message): string => join(directory, id);
  const save = async (message: Message): Promise<void> => {
    // Whatever watches the directory must never see part of a body under its final name.
    const partial = join(directory, `.${message.id}`);
    await sync(partial, message.large ? read(message) : message.body).catch(async (error: unknown) => {
      await rm(partial, { force: true }).catch(() => {});
      throw error;
    });
    await rename(partial, pathOf(message));
  };
  const describe = (message: Message): string =>
    json
      ? toJson({ ...message.toJSON(), body: undefined, bodyBase64: undefined, file: pathOf(message) })
      : printable(pathOf(message));

  await mkdir(directory, { recursive: true }).catch(explain);
  return async (messages) => {
    const atOnce = messages.some(({ large }) => large) ? 1 : FILES_AT_ONCE;
    for (let start = 0; start < messages.length; start += atOnce) {
      await Promise.all(messages.slice(start, start + atOnce).map(save)).catch(explain);
    }
    // Windows cannot sync a directory, and journals its names anyway.
    if (process.platform !== "win32") await sync(directory).catch(explain);
    await print(messages.map(describe).join("\n"));
  };
}

/** Puts `path` on disk, first giving it `contents` if there are any. */
async function sync(path: string, contents?: Uint8Array | AsyncIterable<Buffer>): Promise<void> {
  const handle = await open(path, contents ? "w" : "r");
  try {
    if (contents)
      await writeFile(handle, contents instanceof Uint8Array ? contents : syncing(handle, contents));
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Left to the end, the sync of a large body would hold up a node on the same disk for seconds. */
async function* syncing(handle: FileHandle, chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let unsyncedBytes = 0;
  for await (const chunk of chunks) {
    yield chunk;
    unsyncedBytes += chunk.length;
    if (unsyncedBytes < SYNC_BYTES) continue;
    await handle.datasync();
    unsyncedBytes = 0;
  }
}
