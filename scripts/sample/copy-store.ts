import { cpSync } from "node:fs";
import { basename } from "node:path";

/** These hold no data. LevelDB's diary may name paths, and the reserve is large. */
const LEFT_OUT = ["LOG", "LOG.old", "LOCK", "RESERVE"];

export function copyStore(from: string, to: string): void {
  cpSync(from, to, { recursive: true, filter: (path) => !LEFT_OUT.includes(basename(path)) });
}
