import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { tempDirectory } from "../support/processes.js";
import { ROOT, sh } from "./shell.js";

/** A new repository of the checkout's files as they are now, with nothing installed or built. */
export async function freshClone(name = "a fresh clone") {
  const clone = join(tempDirectory(), name);
  const files = (await sh("git ls-files -z --cached --others --exclude-standard", ROOT)).split("\0");
  for (const file of files) {
    if (file !== "" && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(clone, file));
  }
  const git = "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false";
  await sh(`git init -q && git add -A && ${git} commit -qm test`, clone);
  return clone;
}
