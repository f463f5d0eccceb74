// Shell scripts run `hopmq send` once for each message, and most of its time would go to loading 260 modules. So the
// build also writes those as one script, with V8's bytecode for it. Nothing of hopmq's may be imported here.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import { crc32 } from "node:zlib";
import type * as Run from "./run.js";

/** It evaluates to a function of `require` and its own URL, which gives the exports of `run.ts`. */
export const SCRIPT_FILE = fileURLToPath(new URL("precompiled/send.js", import.meta.url));

/** Bytecode suits only the Node that made it. Any other compiles the script as it goes. */
export const BYTECODE_FILE = `${SCRIPT_FILE}.${process.version}-${process.platform}-${process.arch}`;

const SEAL_BYTES = 4;

const FLAG_WITH_VALUE = /^(-n|--(node|topology|identity|tls-node))$/;

/** Whether these arguments are certain to name `send` or `publish`, the only commands that the script has. */
export function isSend([first = "", ...rest]: readonly string[]): boolean {
  if (FLAG_WITH_VALUE.test(first)) return isSend(rest.slice(1));
  if (first === "--json" || /^--[\w-]+=/.test(first)) return isSend(rest);
  return first === "send" || first === "publish";
}

/** Undefined if it has not been built. */
export function loadPrecompiled(): typeof Run | undefined {
  if (!existsSync(SCRIPT_FILE)) return undefined;
  const evaluate = readScript().runInThisContext() as (require: NodeJS.Require, url: string) => typeof Run;
  return evaluate(createRequire(import.meta.url), import.meta.url);
}

export function readScript(): Script {
  const source = readFileSync(SCRIPT_FILE);
  const sealed = existsSync(BYTECODE_FILE) ? readFileSync(BYTECODE_FILE) : Buffer.alloc(0);
  const bytecode = sealed.subarray(SEAL_BYTES);
  const isIntact = sealed.subarray(0, SEAL_BYTES).equals(sealOf(source, bytecode));
  return new Script(source.toString(), {
    filename: SCRIPT_FILE,
    cachedData: isIntact ? bytecode : undefined,
  });
}

/** What the file of bytecode begins with. V8 itself would run any that is damaged, or is of another script as long. */
export function sealOf(source: Buffer, bytecode: Buffer): Buffer {
  const seal = Buffer.alloc(SEAL_BYTES);
  seal.writeUInt32LE(crc32(bytecode, crc32(source)));
  return seal;
}
