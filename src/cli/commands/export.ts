import { open, rename, rm } from "node:fs/promises";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { BUNDLE_BYTES } from "../../model/limits.js";
import { plural, quote } from "../../model/text.js";
import { linesOf } from "../archive/write-line.js";
import { nodesAt } from "../connect-to-node.js";
import { fileError } from "../file-error.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { peekPages } from "../peek-pages.js";
import { printResult, write } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

type Put = (text: string) => Promise<void>;

export async function exportQueue(
  name: string,
  file: string | undefined,
  options: GlobalOptions,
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
  await withProgress(
    () => `Exported ${plural(messages, "message")}`,
    () => createWhole(file, copy),
  );
  const summary = `Exported ${plural(messages, "message")} from ${queue} to ${quote(file)}.`;
  await printResult(options, { name: queue, messages, file }, summary);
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
