import { createHash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { FileKind, ItemSchema, SectionSchema } from "../gen/hopmq/v1/recovery_pb.js";
import type { FileHead, Item, Section } from "../gen/hopmq/v1/recovery_pb.js";
import { decode } from "../model/decode.js";
import { encode } from "../model/encode.js";
import { HopmqError } from "../model/errors.js";
import { MAX_FILE_ITEM_BYTES, SECTION_BYTES } from "./limits.js";
import { isName } from "../model/names.js";
import { formatSize } from "../model/units.js";
import { demandKnownFormat } from "../store/format.js";

export type NewItem = MessageInitShape<typeof ItemSchema>;

/** The version of the layout of sections and items. */
export const FILE_FORMAT = 1;

/** How a file begins. Its signatures cover it too, so that none can be taken for that of anything else. */
export const FIRST_LINE = Buffer.from(`hopmq file ${FILE_FORMAT}\n`);

const LENGTH_BYTES = 4;

export interface Signer {
  readonly certificates: string;
  sign(statement: Uint8Array): Uint8Array;
}

/** A file whose head has been read. Its items come to an end only if all of it is there, and is as it was made. */
export interface OpenFile {
  readonly head: FileHead;
  readonly items: AsyncIterable<Item>;
}

const KINDS: Record<FileKind, string> = {
  [FileKind.UNSPECIFIED]: "of a kind that this release does not know. Upgrade hopmq",
  [FileKind.BACKUP]: 'a backup, which is for "hopmq restore"',
  [FileKind.QUEUE]: 'a transmit queue, which is for "hopmq link import"',
  [FileKind.RECEIPT]: 'a receipt, which is for "hopmq link import"',
  [FileKind.SALVAGE]: 'a salvage, which only "hopmq store salvage" may send',
};

/** Each section is vouched for by itself, so a reader can act on it without having seen the rest of the file. */
export async function* pack(
  items: AsyncIterable<NewItem> | Iterable<NewItem>,
  signer?: Signer,
): AsyncGenerator<Section> {
  let digest: Uint8Array = new Uint8Array();
  const seal = (content: Uint8Array): Section => {
    const certificates = digest.length === 0 ? signer?.certificates : undefined;
    digest = chain(digest, content);
    return create(SectionSchema, {
      content,
      digest,
      certificates,
      signature: signer?.sign(statementOf(digest)),
    });
  };
  let parts: Uint8Array[] = [];
  let bytes = 0;
  for await (const item of items) {
    for (const part of delimit(ItemSchema, item)) {
      parts.push(part);
      bytes += part.length;
    }
    if (bytes < SECTION_BYTES) continue;
    let rest = Buffer.concat(parts);
    for (; rest.length >= SECTION_BYTES; rest = rest.subarray(SECTION_BYTES))
      yield seal(rest.subarray(0, SECTION_BYTES));
    [parts, bytes] = [[rest], rest.length];
  }
  if (bytes > 0) yield seal(Buffer.concat(parts));
}

/** Refuses a file that is of none of these `kinds`. */
export async function openFile(sections: AsyncIterable<Section>, ...kinds: FileKind[]): Promise<OpenFile> {
  const items = unpack(sections);
  const first = await items.next();
  const head = first.done ? undefined : first.value.head;
  try {
    return { head: checkHead(head, kinds), items };
  } catch (error) {
    await items.return(undefined);
    throw error;
  }
}

function checkHead(head: FileHead | undefined, kinds: readonly FileKind[]): FileHead {
  if (head && !kinds.includes(head.kind))
    throw new HopmqError("BAD_ARGUMENT", `The file is ${KINDS[head.kind] ?? KINDS[FileKind.UNSPECIFIED]}.`);
  if (!head || !isName(head.network) || !isName(head.node)) throw damagedFile("it does not say whose it is");
  demandKnownFormat(head.storeFormat, "The backup");
  return head;
}

/** What a section's signature signs. */
export function statementOf(digest: Uint8Array): Uint8Array {
  return Buffer.concat([FIRST_LINE, digest]);
}

/** A message after its length, as both sections and items are written. */
export function delimit<Desc extends DescMessage>(
  schema: Desc,
  message: MessageInitShape<Desc>,
): Uint8Array[] {
  const encoded = encode(schema, message);
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32LE(encoded.length);
  return [length, encoded];
}

/** Reads such messages back, wherever the `pieces` are cut. */
export async function* undelimit<Desc extends DescMessage>(
  schema: Desc,
  pieces: AsyncIterable<Uint8Array>,
  maxBytes: number,
): AsyncGenerator<MessageShape<Desc>> {
  const nextBytes = (bytes: Buffer): number => {
    const length = bytes.length < LENGTH_BYTES ? 0 : bytes.readUInt32LE();
    if (length > maxBytes) throw damagedFile("a length is impossible");
    return LENGTH_BYTES + length;
  };
  let parts: Uint8Array[] = [];
  let [bytes, wantedBytes] = [0, LENGTH_BYTES];
  for await (const piece of pieces) {
    parts.push(piece);
    bytes += piece.length;
    if (bytes < wantedBytes) continue;
    let rest = Buffer.concat(parts);
    for (; rest.length >= (wantedBytes = nextBytes(rest)); rest = rest.subarray(wantedBytes))
      yield decodePart(schema, rest.subarray(LENGTH_BYTES, wantedBytes));
    [parts, bytes] = [[rest], rest.length];
  }
  if (bytes > 0) throw damagedFile("it is cut short");
}

export function damagedFile(fault: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", `The file is damaged: ${fault}. Use another copy, or make it again.`);
}

async function* unpack(sections: AsyncIterable<Section>): AsyncGenerator<Item> {
  let hasEnded = false;
  for await (const item of undelimit(ItemSchema, contentsOf(sections), MAX_FILE_ITEM_BYTES)) {
    if (hasEnded) throw damagedFile("something follows its end");
    hasEnded = item.end !== undefined;
    yield item;
  }
  if (!hasEnded) throw damagedFile("it is cut short");
}

async function* contentsOf(sections: AsyncIterable<Section>): AsyncGenerator<Uint8Array> {
  let before: Uint8Array = new Uint8Array();
  let bytes = 0;
  for await (const { content, digest } of sections) {
    if (content.length > SECTION_BYTES || !chain(before, content).equals(digest))
      throw damagedFile(`a checksum does not match, ${formatSize(bytes)} from its start`);
    before = digest;
    bytes += content.length;
    yield content;
  }
}

function decodePart<Desc extends DescMessage>(schema: Desc, bytes: Uint8Array): MessageShape<Desc> {
  try {
    return decode(schema, bytes);
  } catch {
    throw damagedFile("part of it is malformed");
  }
}

function chain(before: Uint8Array, content: Uint8Array): Buffer {
  return createHash("sha256").update(before).update(content).digest();
}
