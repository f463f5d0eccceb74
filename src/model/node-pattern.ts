import { isName } from "./names.js";

/** Whether `pattern` is a node's name, or would be with a character for each `*`. */
export function isNodePattern(pattern: string): boolean {
  return isName(pattern.replaceAll("*", "0"));
}

/** `*` stands for any run of characters. A regular expression could take exponential time over this. */
export function matches(pattern: string, name: string): boolean {
  const [head = "", ...pieces] = pattern.split("*");
  const tail = pieces.pop();
  if (tail === undefined) return pattern === name;
  if (!name.startsWith(head)) return false;
  let position = head.length;
  for (const piece of pieces) {
    const found = name.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return name.length - tail.length >= position && name.endsWith(tail);
}
