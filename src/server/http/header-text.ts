// An HTTP header holds printable ASCII, and a message's text may be anything.
import { isUtf8 } from "node:buffer";
import { badArgument } from "../../client/arguments.js";
import { quote } from "../../model/text.js";

/** With the spaces at either end, which HTTP would drop. */
const UNSAFE = /[^ -~]|["%]|^ | $/gu;

export function percentEncoded(text: string, unsafe = UNSAFE): string {
  return text.replace(unsafe, (found) =>
    Buffer.from(found).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

export function percentDecoded(encoded: string): string {
  try {
    return decodeURIComponent(encoded);
  } catch {
    const remedy = "Write each byte beyond ASCII as %XX, and a percent sign as %25.";
    throw badArgument(`${quote(encoded)} is not percent-encoded UTF-8. ${remedy}`);
  }
}

/** Whether it can be the value of a header just as it is. */
export function isPlain(text: string): boolean {
  return /^[ -~]*$/.test(text) && text === text.trim();
}

/** Node reads a header as Latin-1, and curl sends what is typed, which is UTF-8. Other bytes stay Latin-1. */
export function asTyped(value: string): string {
  if (!/[^\t -~]/.test(value)) return value;
  const bytes = Buffer.from(value, "latin1");
  return isUtf8(bytes) ? bytes.toString() : value;
}
