import { FileKind } from "../../gen/hopmq/v1/recovery_pb.js";
import type { FileHead } from "../../gen/hopmq/v1/recovery_pb.js";
import { HopmqError } from "../../model/errors.js";
import { plural, printable, quote } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { restoreBackup } from "../../recovery/restore.js";
import { openFile } from "../../recovery/sections.js";
import { diskAt } from "../../store/disk-at.js";
import { findStore } from "../find-store.js";
import type { ConfirmOptions, GlobalOptions } from "../options.js";
import { checkSections, isPipe, readSections, STANDARD } from "../recovery/section-file.js";
import { saveFromNode, withSections } from "../recovery/with-sections.js";
import { confirm } from "../terminal/confirm.js";
import { printResult } from "../terminal/output.js";

interface RestoreOptions extends ConfirmOptions {
  readonly data?: string;
}

/** The last moment that a Date can show. */
const MAX_DATE_MS = 8.64e15;

export async function backup(file: string, options: GlobalOptions & { readonly yes?: true }): Promise<void> {
  const { head, messages, bytes } = await saveFromNode(file, FileKind.BACKUP, "", options);
  if (file === STANDARD) return;
  const text = `Backed up ${head.node} to ${quote(file)}: ${plural(messages, "message")}, ${formatSize(bytes)}.`;
  await printResult(options, { ...describe(head), messages, bytes, file }, text);
}

export async function restore(file: string, options: RestoreOptions): Promise<void> {
  const canCheck = !(await isPipe(file));
  if (canCheck || options.dryRun) {
    const { head, messages } = await withSections("Checked", readSections(file), (sections) =>
      checkSections(sections, FileKind.BACKUP),
    );
    const { network, node, madeAt } = describe(head);
    const text = `The backup is whole: ${node} of network ${network} as of ${madeAt}, with ${plural(messages, "message")}.`;
    if (options.dryRun) return printResult(options, { network, node, madeAt, messages, dryRun: true }, text);
  }
  const result = await withSections("Restored", readSections(file), async (sections) => {
    const backedUp = await openFile(sections, FileKind.BACKUP);
    const { node } = backedUp.head;
    const disk = await diskAt(await findStore(node, options.data, options), node);
    const messages = await restoreBackup(disk, backedUp, async (held) => {
      if (!canCheck) throw cannotCheck(disk.name);
      const loss = `the store in ${quote(disk.name)}, and delete the ${plural(held, "message")} that it holds`;
      if (!options.yes) await confirm(`replace ${loss}`);
    });
    return { ...describe(backedUp.head), messages, data: disk.name };
  });
  const { node, madeAt, messages, data } = result;
  const text = `Restored ${node} in ${quote(data)} as of ${madeAt}, with ${plural(messages, "message")}.`;
  await printResult(options, result, text);
}

function describe({ network, node, madeAtMs }: FileHead): { network: string; node: string; madeAt: string } {
  return { network, node, madeAt: new Date(Math.min(Number(madeAtMs), MAX_DATE_MS)).toISOString() };
}

function cannotCheck(place: string): HopmqError {
  return new HopmqError(
    "BAD_ARGUMENT",
    `${printable(place)} holds a store, which is replaced only by a backup that is known to be whole. ` +
      "Restore from a file and not a pipe, or move that store aside.",
  );
}
