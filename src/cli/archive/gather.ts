import { isDeepStrictEqual } from "node:util";
import { crc32 } from "node:zlib";
import { create } from "@bufbuild/protobuf";
import { DeliverySchema } from "../../gen/hopmq/v1/messaging_pb.js";
import type { Delivery } from "../../gen/hopmq/v1/messaging_pb.js";
import { bodyBytesOf, checkProperties, encodeBlock } from "../../model/block.js";
import { BUNDLE_BYTES, MAX_BUNDLE_MESSAGES } from "../../model/limits.js";
import type { Archived } from "./read-line.js";

/** Generous for a header. It bounds the bundles in a page too. */
const HEADER_BYTES = 1024;

/** Makes bundles again of the messages that were in one, and yields as many at a time as one call should bring. */
export async function* gather(messages: AsyncIterable<Archived>): AsyncGenerator<Delivery[]> {
  let page: [Archived, ...Archived[]][] = [];
  let pageBytes = 0;
  for await (const message of messages) {
    const bytes = message.body.length + checkProperties(message.properties);
    if (page.length > 0 && pageBytes + bytes > BUNDLE_BYTES) {
      yield page.map(bundleOf);
      [page, pageBytes] = [[], 0];
    }
    const last = page.at(-1);
    const joining = last !== undefined && joins(last[0], last.length, message);
    if (joining) last.push(message);
    else page.push([message]);
    pageBytes += joining ? bytes : bytes + HEADER_BYTES;
    // The node keeps an uploaded body only for so long, and the next may take longer than that.
    if (message.header.large) {
      yield page.map(bundleOf);
      [page, pageBytes] = [[], 0];
    }
  }
  if (page.length > 0) yield page.map(bundleOf);
}

function joins(first: Archived, count: number, next: Archived): boolean {
  const { firstId, legs, path } = first.header;
  // One that was on its way has a number of its own.
  const numbered = legs.some(({ node }) => node !== path.at(-1));
  return (
    count < MAX_BUNDLE_MESSAGES &&
    !numbered &&
    next.header.firstId === firstId + BigInt(count) &&
    next.attempt === first.attempt &&
    isDeepStrictEqual([{ ...next.header, firstId }, next.deadLetter], [first.header, first.deadLetter])
  );
}

function bundleOf(run: [Archived, ...Archived[]]): Delivery {
  const [{ header, attempt, deadLetter, properties }] = run;
  const uniform = run.every((each) => isDeepStrictEqual(each.properties, properties));
  const messages = {
    bodies: run.map(({ body }) => body),
    properties: uniform ? [properties] : run.map((each) => each.properties),
    largeBytes: header.large?.bytes,
  };
  const block = encodeBlock(messages);
  const sizes = {
    count: run.length,
    blockBytes: block.length,
    bodyBytes: header.large ? 0 : bodyBytesOf(messages),
  };
  const bundle = { header: { ...header, ...sizes, checksum: crc32(block) }, block };
  return create(DeliverySchema, { bundle, attempt, deadLetter });
}
