import { resolve } from "node:path";
import { FileKind } from "../../gen/hopmq/v1/recovery_pb.js";
import { HopmqError } from "../../model/errors.js";
import { parseName } from "../../model/names.js";
import { plural, printable, quote } from "../../model/text.js";
import { nodesAt } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { ConfirmOptions, GlobalOptions } from "../options.js";
import { checkSections, isPipe, readSections, STANDARD, writeSections } from "../recovery/section-file.js";
import type { Summary } from "../recovery/section-file.js";
import { demandAllTaken, handFile } from "../recovery/transfer.js";
import { saveFromNode, withSections } from "../recovery/with-sections.js";
import { printResult, remark } from "../terminal/output.js";
import { demandReplaceable } from "../whole-file.js";

interface ImportOptions extends ConfirmOptions {
  readonly receipt?: string;
  readonly again?: true;
}

export async function exportLink(
  name: string,
  file: string,
  options: GlobalOptions & { readonly yes?: true },
): Promise<void> {
  const peer = parseName(name, "node");
  const { head, messages, damaged, bytes } = await saveFromNode(file, FileKind.QUEUE, peer, options);
  if (damaged > 0)
    remark(`Left out as damaged: ${plural(damaged, "message")}. Check the disk of ${head.node}.`);
  if (file === STANDARD) return;
  const text = `Exported ${plural(messages, "message")} for ${peer} to ${quote(file)}. ${head.node} keeps its copies.`;
  await printResult(options, { node: head.node, peer, messages, damaged, bytes, file }, text);
}

export async function importLink(file: string, options: ImportOptions): Promise<void> {
  const { receipt: receiptFile, again, dryRun } = options;
  const summary = dryRun || !(await isPipe(file)) ? await check(file) : undefined;
  if (summary && dryRun) return describe(summary, options);
  if (receiptFile !== undefined) await demandFitForReceipt(receiptFile, file, options);

  const nodes = nodesAt(await findNode(options));
  const handed = await withSections("Imported", readSections(file), (sections) =>
    handFile(nodes, sections, { again, receipt: receiptFile !== undefined }),
  );
  const { kind, node, peer } = handed.head;
  const { taken, known, left } = handed;
  if (kind === FileKind.RECEIPT) {
    const text = `Removed ${plural(taken, "message")} that ${node} has taken from the queue of ${peer}.`;
    return printResult(options, { node: peer, peer: node, removed: taken }, printable(text));
  }
  if (receiptFile !== undefined) await writeSections(receiptFile, handed.receipt, FileKind.RECEIPT);
  const before = known > 0 ? ` An earlier import of this file took ${plural(known, "message")}.` : "";
  const text = `Imported ${plural(taken, "message")} from ${node}.${before}`;
  await printResult(options, { node: peer, peer: node, messages: taken, known, left }, printable(text));
  demandAllTaken(handed);
}

function check(file: string): Promise<Summary> {
  return withSections("Checked", readSections(file), (sections) =>
    checkSections(sections, FileKind.QUEUE, FileKind.RECEIPT),
  );
}

function describe({ head: { kind, node, peer }, messages }: Summary, options: GlobalOptions): Promise<void> {
  const contents = `${kind === FileKind.RECEIPT ? "a receipt for " : ""}${plural(messages, "message")}`;
  const text = `The file is whole. It brings ${peer} ${contents} from ${node}.`;
  return printResult(options, { node: peer, peer: node, messages, dryRun: true }, printable(text));
}

async function demandFitForReceipt(receipt: string, file: string, options: ImportOptions): Promise<void> {
  if (receipt === STANDARD || resolve(receipt) === resolve(file))
    throw new HopmqError("BAD_ARGUMENT", "Give the receipt a file of its own.");
  await demandReplaceable(receipt, options);
}
