import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { quote } from "../../model/text.js";
import { fileError } from "../file-error.js";

/** Replaces `file` in one step, since a node may be reading it. A key is never readable by others, even briefly. */
export async function writeWhole(file: string, text: string): Promise<void> {
  const draft = `${dirname(file)}/.draft-${process.pid}`;
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const handle = await open(draft, "wx", file.endsWith(".key") ? 0o600 : 0o644);
    try {
      await handle.writeFile(text);
      await handle.sync();
      await rename(draft, file);
    } finally {
      await handle.close();
      await rm(draft, { force: true });
    }
  } catch (error) {
    throw fileError(`write ${quote(file)}`, error);
  }
}
