// Shell scripts run `hopmq send` once for each message, and most of its time would go to loading 260 modules. So the
// build also writes those as one script, with V8's bytecode for it. Nothing of hopmq's may be imported here.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import type * as Run from "./run.js";

/** It evaluates to a function of `require` and its own URL, which gives the exports of `run.ts`. */
export const SCRIPT_FILE = fileURLToPath(new URL("precompiled/send.js", import.meta.url));

/** Bytecode suits only the Node that made it. Any other compiles the script as it goes. */
export const BYTECODE_FILE = `${SCRIPT_FILE}.${process.version}-${process.platform}-${process.arch}`;

const FLAG_WITH_VALUE = /^(-n|--(node|topology|identity|tls-node))$/;

/** Whether these arguments are certain to name `send` or `publish`, the only commands that the script has. */
export function isSend([first = "", ...rest]: readonly string[]): boolean {
  if (FLAG_WITH_VALUE.test(first)) return isSend(rest.slice(1));
  if (first === "--json" || /^--[\w-]+=/.test(first)) return isSend(rest);
  return first === "send" || first === "publish";
}

export function loadPrecompiled(): typeof Run {
  const cachedData = existsSync(BYTECODE_FILE) ? readFileSync(BYTECODE_FILE) : undefined;
  const script = new Script(readFileSync(SCRIPT_FILE, "utf8"), { filename: SCRIPT_FILE, cachedData });
  const evaluate = script.runInThisContext() as (require: NodeJS.Require, url: string) => typeof Run;
  return evaluate(createRequire(import.meta.url), import.meta.url);
}
