import { writeFile } from "node:fs/promises";
import { HopmqError } from "../../model/errors.js";
import { printable, quote } from "../../model/text.js";
import { STARTER_TOPOLOGY } from "../../topology/starter.js";
import { fileError } from "../file-error.js";
import { commandToType } from "../options.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";

export async function init(named: string | undefined, options: GlobalOptions): Promise<void> {
  const file = named ?? options.topology;
  if (/\.json$/i.test(file)) {
    throw new HopmqError("BAD_ARGUMENT", "The starter topology is YAML. Give it a name that ends in .yaml.");
  }
  await writeFile(file, STARTER_TOPOLOGY, { flag: "wx" }).catch((error: unknown) => {
    throw fileError(`write ${quote(file)}`, error);
  });
  await printResult(
    options,
    { file },
    `Wrote ${printable(file)}. Run its nodes with: ${commandToType(file, "up")}`,
  );
}
