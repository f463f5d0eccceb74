import { createInterface } from "node:readline";
import { HopmqError } from "../../model/errors.js";

/** Whether there is somebody to ask. */
export function isAttended(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** Returns only if the person at the terminal agrees to `action`, such as "delete orders@mq3". */
export async function confirm(action: string): Promise<void> {
  if (!isAttended()) {
    throw new HopmqError("BAD_ARGUMENT", `This would ${action}. Add --yes to go ahead.`);
  }
  process.stderr.write(`This will ${action}. Go ahead? [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) {
    if (/^y(es)?$/i.test(answer.trim())) return;
    break;
  }
  throw new HopmqError("REFUSED", "Nothing was changed.");
}
