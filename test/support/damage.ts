import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** The path of the largest file in a directory whose name matches. */
export function largest(directory: string, pattern: RegExp): string {
  const files = readdirSync(directory).filter((name) => pattern.test(name));
  return files.map((name) => join(directory, name)).sort((a, b) => statSync(b).size - statSync(a).size)[0]!;
}

/** Flips bits of one byte in place, as a failing disk does. A negative offset counts from the end. */
export function flip(file: string, offset: number, bits = 0xff): void {
  const bytes = readFileSync(file);
  bytes[offset < 0 ? bytes.length + offset : offset]! ^= bits;
  writeFileSync(file, bytes, { flag: "r+" });
}
