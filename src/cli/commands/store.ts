import { HopmqError } from "../../model/errors.js";
import { parseName } from "../../model/names.js";
import { plural, printable, quote } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { verifyDirectory } from "../../server/verify-directory.js";
import { defaultDirectory } from "../options.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface VerifyOptions extends GlobalOptions {
  readonly data?: string;
}

export async function verify(name: string | undefined, options: VerifyOptions): Promise<void> {
  const expected = name === undefined ? undefined : parseName(name, "node");
  const directory = options.data ?? (expected === undefined ? undefined : defaultDirectory(expected));
  if (directory === undefined) {
    throw new HopmqError("BAD_ARGUMENT", "Say which store to verify: name its node, or give --data DIR.");
  }
  let entries = 0;
  const report = await withProgress(
    () => `Read ${plural(entries, "record")}`,
    () => verifyDirectory(directory, (read) => (entries = read)),
  );
  const { network, node, messages, bundles, bytes, damage } = report;
  if (expected !== undefined && node !== "" && node !== expected) {
    throw new HopmqError(
      "STORE_FOREIGN",
      `${quote(directory)} holds the data of ${node}, not of ${expected}. Check --data.`,
    );
  }
  const contents = `${plural(messages, "message")} in ${plural(bundles, "bundle")}, ${formatSize(bytes)}`;
  const summary = `${node} of network ${network}: ${contents}.${damage.length > 0 ? "" : " No damage."}`;
  await printResult(options, report, [summary, ...damage].map(printable).join("\n"));
  if (damage.length > 0) {
    throw new HopmqError(
      "STORE_DAMAGED",
      `${quote(directory)} is damaged in ${plural(damage.length, "place")}. Keep a copy of it, and check the disk.`,
    );
  }
}
