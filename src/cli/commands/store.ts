import { looksLikeUrl } from "../../model/database-url.js";
import { HopmqError } from "../../model/errors.js";
import { parseName } from "../../model/names.js";
import { plural, printable, quote } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { verifyStore } from "../../recovery/verify-store.js";
import { diskAt } from "../../store/disk-at.js";
import { migrateStore } from "../../store/migrate.js";
import { findStore } from "../find-store.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface VerifyOptions extends GlobalOptions {
  readonly data?: string;
}

interface MigrateOptions extends GlobalOptions {
  readonly from?: string;
  readonly to?: string;
}

const EXAMINED = { mustExist: true, thorough: true };

export async function verify(name: string | undefined, options: VerifyOptions): Promise<void> {
  const expected = name === undefined ? undefined : parseName(name, "node");
  if (expected === undefined && (options.data === undefined || looksLikeUrl(options.data))) {
    throw new HopmqError("BAD_ARGUMENT", "Say which store to verify: name its node, or give --data DIR.");
  }
  const disk = await diskAt(await findStore(expected ?? "", options.data, options), expected ?? "", EXAMINED);
  let entries = 0;
  const report = await withProgress(
    () => `Read ${plural(entries, "record")}`,
    () => verifyStore(disk, (read) => (entries = read)),
  );
  const { network, node, messages, bundles, bytes, damage } = report;
  if (expected !== undefined && node !== "" && node !== expected) {
    throw new HopmqError(
      "STORE_FOREIGN",
      `${quote(disk.name)} holds the data of ${node}, not of ${expected}. Check --data.`,
    );
  }
  const contents = `${plural(messages, "message")} in ${plural(bundles, "bundle")}, ${formatSize(bytes)}`;
  const summary = `${node} of network ${network}: ${contents}.${damage.length > 0 ? "" : " No damage."}`;
  await printResult(options, report, [summary, ...damage].map(printable).join("\n"));
  if (damage.length > 0) {
    throw new HopmqError(
      "STORE_DAMAGED",
      `${quote(disk.name)} is damaged in ${plural(damage.length, "place")}. Keep a copy of it, and check the disk.`,
    );
  }
}

export async function migrate(name: string, options: MigrateOptions): Promise<void> {
  const node = parseName(name, "node");
  const from = await diskAt(await findStore(node, options.from, options), node, EXAMINED);
  const to = await diskAt(await findStore(node, options.to, options), node);
  if (from.name === to.name) {
    throw new HopmqError(
      "BAD_ARGUMENT",
      `The store would move from ${printable(from.name)} to the same place. Give another with --from or --to.`,
    );
  }
  let copiedBytes = 0;
  const { records, bytes } = await withProgress(
    () => `Copied ${formatSize(copiedBytes)}`,
    () => migrateStore(node, from, to, (soFar) => (copiedBytes = soFar.bytes)),
  );
  const lines = [
    `Moved ${node} to ${to.name}: ${plural(records, "record")}, ${formatSize(bytes)}.`,
    `No node will use what is left in ${from.name}. Remove it once ${node} runs in its new place.`,
  ];
  const result = { node, from: from.name, to: to.name, records, bytes };
  await printResult(options, result, lines.map(printable).join("\n"));
}
