import { lstat, open, rename, rm } from "node:fs/promises";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { HopmqError } from "../../model/errors.js";
import { BUNDLE_BYTES } from "../../model/limits.js";
import { plural, quote } from "../../model/text.js";
import { linesOf } from "../archive/write-line.js";
import { nodesAt } from "../connect-to-node.js";
import { fileError } from "../file-error.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { peekPages } from "../peek-pages.js";
import { confirm } from "../terminal/confirm.js";
import { printResult, write } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface ExportFlags extends GlobalOptions {
  readonly yes?: true;
}

type Put = (text: string) => Promise<void>;

export async function exportQueue(
  name: string,
  file: string | undefined,
  options: ExportFlags,
): Promise<void> {
  const queue = formatAddress(parseQueueReference(name));
  const nodes = nodesAt(await findNode(options));
  let messages = 0;
  const copy = async (put: Put): Promise<void> => {
    for await (const page of peekPages(options, queue)) {
      let text = "";
      for (const delivery of page) {
        for await (const part of linesOf(delivery, nodes)) {
          text += part;
          if (text.length < BUNDLE_BYTES) continue;
          await put(text);
          text = "";
        }
        messages += delivery.bundle?.header?.count ?? 0;
      }
      await put(text);
    }
  };
  if (file === undefined || file === "-") return copy(write);
  await demandReplaceable(file, options);
  await withProgress(
    () => `Exported ${plural(messages, "message")}`,
    () => createWhole(file, copy),
  );
  const summary = `Exported ${plural(messages, "message")} from ${queue} to ${quote(file)}.`;
  await printResult(options, { name: queue, messages, file }, summary);
}

/** An earlier export may be the only copy of a queue that has been purged since. */
async function demandReplaceable(file: string, { yes }: ExportFlags): Promise<void> {
  const existing = await lstat(file).catch(() => undefined);
  if (existing?.isFile() === false)
    throw new HopmqError(
      "BAD_ARGUMENT",
      `${quote(file)} is not an ordinary file. Name one, or use standard output.`,
    );
  if (existing?.size && !yes) await confirm(`replace ${quote(file)}`);
}

/** Whoever sees the file may purge the queue, so it appears only once all of it is on disk. */
async function createWhole(file: string, fill: (put: Put) => Promise<void>): Promise<void> {
  const partial = `${file}.${process.pid}.partial`;
  try {
    const handle = await open(partial, "wx");
    await fill((text) => handle.appendFile(text))
      .then(() => handle.sync())
      .finally(() => handle.close());
    await rename(partial, file);
  } catch (error) {
    throw fileError(`write ${quote(file)}`, error);
  } finally {
    await rm(partial, { force: true });
  }
}
