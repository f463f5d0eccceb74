// An HTTP header holds printable ASCII, and a message's text may be anything.
import { isUtf8 } from "node:buffer";
import { badArgument } from "../../client/arguments.js";
import { quote } from "../../model/text.js";

export function percentDecoded(encoded: string): string {
  try {
    return decodeURIComponent(encoded);
  } catch {
    const remedy = "Write each byte beyond ASCII as %XX, and a percent sign as %25.";
    throw badArgument(`${quote(encoded)} is not percent-encoded UTF-8. ${remedy}`);
  }
}

/** Node reads a header as Latin-1, and curl sends what is typed, which is UTF-8. Other bytes stay Latin-1. */
export function asTyped(value: string): string {
  if (!/[^\t -~]/.test(value)) return value;
  const bytes = Buffer.from(value, "latin1");
  return isUtf8(bytes) ? bytes.toString() : value;
}
