import type { FileHandle } from "node:fs/promises";
import { create } from "@bufbuild/protobuf";
import type { Nodes } from "../../client/line.js";
import { gather as takeBody } from "../../client/streamed-body.js";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { LargeBodySchema } from "../../gen/hopmq/v1/bundle_pb.js";
import { CleaningService } from "../../gen/hopmq/v1/cleaning_pb.js";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import { writeLargeBody } from "../../model/large-body.js";
import { INVALID_MESSAGES } from "../../model/names.js";
import { plural, withCommas } from "../../model/text.js";
import { gather } from "../archive/gather.js";
import { largeBodyAt } from "../archive/large-bodies.js";
import { isForLetters, readArchive } from "../archive/read-archive.js";
import type { Archived } from "../archive/read-line.js";
import { copyInput, withScratchFile } from "../archive/scratch-copy.js";
import { askNode } from "../ask-node.js";
import { nodesAt } from "../connect-to-node.js";
import { findNode, PATIENCE_MS } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { openInput } from "../read-input.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface ImportOptions extends GlobalOptions {
  readonly again?: true;
  readonly dryRun?: true;
}

/** The input is read twice: to check every line, and only then to import them. */
export async function importQueue(
  name: string,
  file: string | undefined,
  options: ImportOptions,
): Promise<void> {
  const reference = parseQueueReference(name);
  const queue = formatAddress(reference);
  const input = await openInput(file);
  const { node } = await askNode(options, AdminService.method.getNode, {});
  const place = { node, queue: reference.queue };
  let [total, done, invalid, expired] = [0, 0, 0, 0];

  const run = async (copy: FileHandle): Promise<{ name: string; skipped: number }> => {
    const key = await copyInput(input, copy);
    for await (const { header } of readArchive(copy, place, 0)) {
      total++;
      if (header.ttlMs === 0n && !isForLetters(place)) expired++;
    }
    if (options.dryRun) return { name: queue, skipped: 0 };
    const call = { queue, key, total: BigInt(total) };
    const begun = await askNode(options, CleaningService.method.importMessages, {
      ...call,
      again: options.again,
    });
    const skipped = Number(begun.done);
    done = skipped;
    const archive = uploading(readArchive(copy, place, skipped), copy, nodesAt(await findNode(options)));
    for await (const deliveries of gather(archive)) {
      const request = { ...call, position: BigInt(done), deliveries };
      const answer = await askNode(options, CleaningService.method.importMessages, request).catch(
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
  const dryRun = options.dryRun === true;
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
    options,
    { ...result, messages, invalid, expired, dryRun },
    summary.filter(Boolean).join(" "),
  );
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

function interrupted(cause: HopmqError, done: number, total: number): HopmqError {
  const progress = `At least ${withCommas(done)} of ${plural(total, "message")} are imported`;
  return new HopmqError(
    cause.code,
    `${cause.message} ${progress}. Import the same file for the rest, without --again.`,
    { cause },
  );
}
