import { crc32 } from "node:zlib";
import { encodeBlock } from "../../model/block.js";
import type { Submission } from "./origin.js";

/** Messages that the node sends by itself. They take the way of a client's. */
export function ownSubmission(
  terms: Pick<
    Submission,
    "caller" | "pass" | "sender" | "address" | "priority" | "expiresAt" | "owed" | "messages"
  >,
): Submission {
  const block = encodeBlock(terms.messages);
  return { ...terms, request: false, block, checksum: crc32(block) };
}
