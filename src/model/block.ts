import { crc32 } from "node:zlib";
import { BlockSchema } from "../gen/hopmq/v1/bundle_pb.js";
import type { Properties } from "../gen/hopmq/v1/bundle_pb.js";
import { parseAddress } from "./address.js";
import type { Bundle } from "./bundle.js";
import { decode } from "./decode.js";
import { encode } from "./encode.js";
import { demand, HopmqError } from "./errors.js";
import { MAX_BUNDLE_MESSAGES, MAX_HEADERS, MAX_PROPERTIES_BYTES } from "./limits.js";
import type { Range } from "./ranges.js";
import { formatSize } from "./units.js";

/** A block, opened. `properties` is empty, has one that every message shares, or has one for each body. */
export interface Messages {
  readonly bodies: Uint8Array[];
  readonly properties: Properties[];
  /** If above 0, the one body is empty, and stands for a large one of this size. */
  readonly largeBytes?: bigint | undefined;
}

/** As much of a body as limits need to know. */
export interface Sized {
  readonly length: number;
}

/** What encoding a header adds to its text, at most. */
const HEADER_FRAMING_BYTES = 12;

export function encodeBlock({ bodies, properties, largeBytes }: Messages): Uint8Array {
  return encode(BlockSchema, { bodies, properties, largeBytes });
}

/** The bodies are views of `block`, not copies. */
export function decodeBlock(block: Uint8Array): Messages {
  let messages: Messages;
  try {
    messages = decode(BlockSchema, block);
  } catch {
    demand(false, "a block is not a hopmq.v1.Block");
  }
  const { bodies, properties } = messages;
  demand(bodies.length >= 1 && bodies.length <= MAX_BUNDLE_MESSAGES, "a block has no messages, or too many");
  demand(
    properties.length <= 1 || properties.length === bodies.length,
    "a block's properties do not match it",
  );
  const standsIn = bodies.length === 1 && bodies[0]?.length === 0;
  demand(!messages.largeBytes || standsIn, "a block with a large body has others too");
  return messages;
}

/** Undefined if the block is not what its header says, which its origin should have seen. */
export function openBlock({ header, block }: Bundle): Messages | undefined {
  try {
    const messages = decodeBlock(block);
    const isAsSaid =
      messages.bodies.length === header.count && largeBytesOf(messages) === (header.large?.bytes ?? 0);
    return isAsSaid ? messages : undefined;
  } catch {
    return undefined;
  }
}

export function propertiesAt({ properties }: Messages, offset: number): Properties | undefined {
  return properties[properties.length === 1 ? 0 : offset];
}

/** 0 unless they are one message with a large body. */
export function largeBytesOf({ largeBytes }: Messages): number {
  return largeBytes ? Number(largeBytes) : 0;
}

export function sizesOf(messages: Messages): readonly Sized[] {
  return messages.largeBytes ? [{ length: largeBytesOf(messages) }] : messages.bodies;
}

export function bodyBytesOf(messages: Messages): number {
  return sizesOf(messages).reduce((sum, body) => sum + body.length, 0);
}

export function sliceMessages({ bodies, properties, largeBytes }: Messages, { start, end }: Range): Messages {
  return {
    bodies: bodies.slice(start, end),
    largeBytes,
    properties: properties.length > 1 ? properties.slice(start, end) : properties,
  };
}

/** Some of a bundle's messages as a bundle of their own, for handing to a client. It has no legs. */
export function excerpt({ header, block }: Bundle, offsets: Range, open: () => Messages): Bundle {
  const count = offsets.end - offsets.start;
  if (count === header.count) return { header: { ...header, legs: [], keepLatest: undefined }, block };
  const messages = sliceMessages(open(), offsets);
  const part = encodeBlock(messages);
  return {
    block: part,
    header: {
      ...header,
      legs: [],
      keepLatest: undefined,
      firstId: header.firstId + offsets.start,
      count,
      checksum: crc32(part),
      blockBytes: part.length,
      bodyBytes: bodyBytesOf(messages),
    },
  };
}

/** Refuses properties that are beyond the limits. Otherwise returns their size when encoded, or a little more. */
export function checkProperties(properties: Properties): number {
  const { headers, type, contentType, correlationId, replyTo, orderKey, idempotencyKey, error } = properties;
  if (headers.length > MAX_HEADERS) {
    throw new HopmqError(
      "TOO_LARGE",
      `A message has ${headers.length} headers, and at most ${MAX_HEADERS} are allowed. Move some into the body.`,
    );
  }
  let textBytes = Buffer.byteLength(
    type + contentType + correlationId + replyTo + orderKey + idempotencyKey + error + properties.responder,
  );
  for (const { name, value } of headers) {
    if (name === "") throw new HopmqError("BAD_ARGUMENT", "A header has an empty name. Give it one.");
    textBytes += Buffer.byteLength(name) + Buffer.byteLength(value);
  }
  if (textBytes > MAX_PROPERTIES_BYTES) {
    throw new HopmqError(
      "TOO_LARGE",
      `A message's headers and other fields take ${formatSize(textBytes)}, and at most ` +
        `${formatSize(MAX_PROPERTIES_BYTES)} are allowed. Move some into the body.`,
    );
  }
  if (replyTo !== "") parseAddress(replyTo);
  return textBytes + (headers.length + 3) * HEADER_FRAMING_BYTES;
}

export function tooLarge(bodyBytes: number, maxBytes: number, node: string): HopmqError {
  return new HopmqError(
    "TOO_LARGE",
    `A message of ${formatSize(bodyBytes)} is larger than the ${formatSize(maxBytes)} that ${node} takes ` +
      "(its max_message). Send less at a time, or raise that setting.",
  );
}
