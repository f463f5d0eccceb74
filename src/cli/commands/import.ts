import { createHash } from "node:crypto";
import { mkdtemp, open, rm } from "node:fs/promises";
import type { FileHandle } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { create } from "@bufbuild/protobuf";
import type { Nodes } from "../../client/line.js";
import { gather as takeBody } from "../../client/streamed-body.js";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { LargeBodySchema } from "../../gen/hopmq/v1/bundle_pb.js";
import { CleaningService } from "../../gen/hopmq/v1/cleaning_pb.js";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { tooLarge } from "../../model/block.js";
import { messageId } from "../../model/bundle.js";
import { HopmqError, messageOf, toHopmqError } from "../../model/errors.js";
import { writeLargeBody } from "../../model/large-body.js";
import { BUNDLE_BYTES, MAX_IMPORT_LINE_BYTES, MAX_INLINE_BYTES } from "../../model/limits.js";
import { DEAD_LETTERS, INVALID_MESSAGES } from "../../model/names.js";
import { randomToken } from "../../model/random.js";
import { plural, withCommas } from "../../model/text.js";
import { gather } from "../archive/gather.js";
import { largeBodyAt, withoutLargeBodies } from "../archive/large-bodies.js";
import { readLine } from "../archive/read-line.js";
import type { Archived } from "../archive/read-line.js";
import { askNode } from "../ask-node.js";
import { nodesAt } from "../connect-to-node.js";
import { fileError } from "../file-error.js";
import { findNode, PATIENCE_MS } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { openInput } from "../read-input.js";
import { readLines } from "../read-lines.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface ImportFlags extends GlobalOptions {
  readonly again?: true;
  readonly dryRun?: true;
}

/** Where the messages are going. */
interface Place {
  readonly node: string;
  readonly queue: string;
}

/** The input is read twice: to check every line, and only then to import them. */
export async function importQueue(name: string, file: string | undefined, flags: ImportFlags): Promise<void> {
  const reference = parseQueueReference(name);
  const queue = formatAddress(reference);
  const input = await openInput(file);
  const { node } = await askNode(flags, AdminService.method.getNode, {});
  const place = { node, queue: reference.queue };
  let [total, done, invalid, expired] = [0, 0, 0, 0];

  const run = async (copy: FileHandle): Promise<{ name: string; skipped: number }> => {
    const key = await keep(input, copy);
    for await (const { header } of readArchive(copy, place, 0)) {
      total++;
      if (header.ttlMs === 0n && !isForLetters(place)) expired++;
    }
    if (flags.dryRun) return { name: queue, skipped: 0 };
    const call = { queue, key, total: BigInt(total) };
    const begun = await askNode(flags, CleaningService.method.importMessages, {
      ...call,
      again: flags.again,
    });
    const skipped = (done = Number(begun.done));
    const archive = uploading(readArchive(copy, place, skipped), copy, nodesAt(await findNode(flags)));
    for await (const deliveries of gather(archive)) {
      const request = { ...call, position: BigInt(done), deliveries };
      const answer = await askNode(flags, CleaningService.method.importMessages, request).catch(
        (error: unknown) => {
          throw interrupted(toHopmqError(error), done, total);
        },
      );
      done = Number(answer.done);
      invalid += Number(answer.invalid);
    }
    return { name: begun.name, skipped };
  };
  const result = await withProgress(
    () =>
      done === 0
        ? `Checked ${plural(total, "message")}`
        : `Imported ${withCommas(done)} of ${withCommas(total)}`,
    () => withScratchFile(run),
  );

  const { skipped } = result;
  const dryRun = flags.dryRun === true;
  const messages = total - skipped;
  const summary = [
    `${dryRun ? "Would import" : "Imported"} ${plural(messages, "message")} into ${result.name}.`,
    invalid > 0 && `It does not accept ${withCommas(invalid)} of them: see ${INVALID_MESSAGES}.`,
    expired > 0 &&
      `The file has ${plural(expired, "message")} with no time left to live, which no consumer gets. To change that, take out ttlMs and expiresAt.`,
    skipped > 0 &&
      `Skipped ${withCommas(skipped)} that this file had brought before; --again imports those too.`,
  ];
  await printResult(
    flags,
    { ...result, messages, invalid, expired, dryRun },
    summary.filter(Boolean).join(" "),
  );
}

/** A pipe can be read only once, and a file could change between the readings. */
async function withScratchFile<Result>(use: (file: FileHandle) => Promise<Result>): Promise<Result> {
  const directory = await mkdtemp(join(tmpdir(), "hopmq-import-")).catch(noScratch);
  const remove = (): Promise<void> => rm(directory, { recursive: true, force: true });
  const handle = await open(join(directory, "input"), "w+").catch(noScratch);
  // Where an open file can be removed, not even a kill leaves it behind.
  await remove().catch(() => {});
  return use(handle).finally(() => handle.close().then(remove));
}

function noScratch(error: unknown): never {
  throw fileError(`keep a copy of the input in ${tmpdir()}`, error, "INTERNAL");
}

/** Copies the input, and returns its digest: the name by which the queue knows this import. */
async function keep(input: AsyncIterable<Buffer>, copy: FileHandle): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of input) {
    hash.update(chunk);
    await copy.appendFile(chunk).catch(noScratch);
  }
  return hash.digest("hex").slice(0, 32);
}

/** The messages of the file, but for the first `skip`. */
async function* readArchive(copy: FileHandle, place: Place, skip: number): AsyncGenerator<Archived> {
  const chunks = copy.createReadStream({ start: 0, autoClose: false, highWaterMark: BUNDLE_BYTES });
  const [run, nowMs] = [randomToken(Math.random), Date.now()];
  let [number, count] = [0, 0];
  const read = (line: Buffer): Archived => {
    const message = readLine(line, { ...place, id: messageId(place.node, run, count), nowMs });
    const { body, deadLetter, header } = message;
    if (body.length > MAX_INLINE_BYTES) throw tooLarge(body.length, MAX_INLINE_BYTES, place.node);
    if (!isForLetters(place) || (deadLetter && header.legs.length > 0)) return message;
    throw new Error(`A message in ${place.queue} needs a reason and an intendedQueue.`);
  };
  for await (const lines of readLines(withoutLargeBodies(chunks), MAX_IMPORT_LINE_BYTES)) {
    for (const line of lines) {
      number++;
      if (isBlank(line) || ++count <= skip) continue;
      try {
        const message = read(line);
        if (message.large) for await (const _ of largeBodyAt(copy, message.large));
        yield message;
      } catch (error) {
        throw new HopmqError("BAD_ARGUMENT", `Line ${number}: ${messageOf(error)} Nothing was imported.`);
      }
    }
  }
}

/** Stages each large body on the node, for its message to name. */
async function* uploading(
  messages: AsyncIterable<Archived>,
  copy: FileHandle,
  nodes: Nodes,
): AsyncGenerator<Archived> {
  for await (const message of messages) {
    const body = message.large
      ? await takeBody(nodes, largeBodyAt(copy, message.large), PATIENCE_MS)
      : message.body;
    if (body instanceof Uint8Array) yield { ...message, body };
    else
      yield {
        ...message,
        header: { ...message.header, large: create(LargeBodySchema, writeLargeBody(body)) },
      };
  }
}

function isForLetters({ queue }: Place): boolean {
  return queue === DEAD_LETTERS || queue === INVALID_MESSAGES;
}

function isBlank(line: Buffer): boolean {
  return line[0] !== "{".charCodeAt(0) && line.toString().trim() === "";
}

function interrupted(cause: HopmqError, done: number, total: number): HopmqError {
  const progress = `At least ${withCommas(done)} of ${plural(total, "message")} are imported`;
  return new HopmqError(
    cause.code,
    `${cause.message} ${progress}. Import the same file for the rest, without --again.`,
    { cause },
  );
}
