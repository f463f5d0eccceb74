import type { FileKind, Section } from "../../gen/hopmq/v1/recovery_pb.js";
import { HopmqError } from "../../model/errors.js";
import { formatSize } from "../../model/units.js";
import { nodesAt } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { withProgress } from "../terminal/progress.js";
import { demandReplaceable } from "../whole-file.js";
import { STANDARD, writeSections } from "./section-file.js";
import type { Summary } from "./section-file.js";
import { fetchFile } from "./transfer.js";

/** Shows how far `work` has got with the sections, as in "Read 12 MiB". */
export async function withSections<Result extends object>(
  verb: string,
  sections: AsyncIterable<Section>,
  work: (counted: AsyncIterable<Section>) => Promise<Result>,
): Promise<Result & { bytes: number }> {
  let bytes = 0;
  async function* counted(): AsyncGenerator<Section> {
    for await (const section of sections) {
      bytes += section.content.length;
      yield section;
    }
  }
  const result = await withProgress(
    () => `${verb} ${formatSize(bytes)}`,
    () => work(counted()),
  );
  return { ...result, bytes };
}

/** Writes a file that the node makes. */
export async function saveFromNode(
  file: string,
  kind: FileKind,
  peer: string,
  options: GlobalOptions & { readonly yes?: true },
): Promise<Summary & { bytes: number }> {
  if (file !== STANDARD) await demandReplaceable(file, options);
  else if (process.stdout.isTTY)
    throw new HopmqError("BAD_ARGUMENT", "The file is not text. Redirect standard output, or name a file.");
  const sections = fetchFile(nodesAt(await findNode(options)), peer);
  return withSections("Written", sections, (counted) => writeSections(file, counted, kind));
}
