import type { LargeBody } from "../model/large-body.js";
import { chunkKeys } from "../store/chunks.js";
import { unseal } from "../store/record.js";
import type { NewItem } from "./sections.js";

/** The items that follow a bundle with a large body. Returns whether all of it could be read. */
export async function* bodyItems(
  body: LargeBody,
  read: (key: string) => Promise<Uint8Array | undefined>,
): AsyncGenerator<NewItem, boolean> {
  for (const key of chunkKeys(body)) {
    const value = await read(key);
    const chunk = value && unseal(key, value);
    yield chunk ? { chunk } : { abandoned: true };
    if (!chunk) return false;
  }
  return true;
}
