import { dirname, isAbsolute, join } from "node:path";
import type { Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import type { fileSchema } from "./schema.js";
import type { Topology } from "./topology.js";

export function resolveTls({ tls }: Written<typeof fileSchema>, problems: Problems): Topology["tls"] {
  const dir = tls?.dir?.value;
  // The reader has complained of a `dir` that is missing or at fault.
  if (dir === undefined) return undefined;
  return { dir: isAbsolute(dir) ? dir : join(dirname(problems.file), dir) };
}
