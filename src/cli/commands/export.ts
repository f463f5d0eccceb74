import { formatAddress, parseQueueReference } from "../../model/address.js";
import { BUNDLE_BYTES } from "../../model/limits.js";
import { plural, quote } from "../../model/text.js";
import { linesOf } from "../archive/write-line.js";
import { nodesAt } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { peekPages } from "../peek-pages.js";
import { printResult, write } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { createWhole, demandReplaceable } from "../whole-file.js";

interface ExportOptions extends GlobalOptions {
  readonly yes?: true;
}

type Put = (text: string) => Promise<void>;

export async function exportQueue(
  name: string,
  file: string | undefined,
  options: ExportOptions,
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
