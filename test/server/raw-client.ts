import { crc32 } from "node:zlib";
import { create, toBinary } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { BlockSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import type { BundleHeaderSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import { MessagingService } from "../../src/gen/hopmq/v1/messaging_pb.js";
import type { MemorySites } from "../support/memory-sites.js";

/** A block as a client without the library might make it, unchecked. */
export function blockOf(messages: MessageInitShape<typeof BlockSchema> = { bodies: [Buffer.from("x")] }) {
  const block = toBinary(BlockSchema, create(BlockSchema, messages));
  return { block, checksum: crc32(block) };
}

export function rawSender(sites: MemorySites, name = "") {
  const call = sites.dial("mq1", MessagingService.method.send);
  call.stream.send({ open: { name } });
  return call;
}

export function rawReceiver(sites: MemorySites, queue = "q") {
  const call = sites.dial("mq1", MessagingService.method.receive);
  call.stream.send({ open: { queue } });
  return call;
}

/** Poses as mq0, and returns once mq1 has given it credit. */
export async function rawNeighbour(sites: MemorySites) {
  const call = sites.dial("mq1", LinkService.method.session);
  call.stream.send({ hello: { protocol: 1, network: "test", node: "mq0", run: "r", peer: "mq1" } });
  await sites.until(() => call.heard.some(({ credit }) => credit));
  return call;
}

/** The `number`th message of mq0 for q@mq1, with changes to its header. */
export function parcelOf(number: number, changes: MessageInitShape<typeof BundleHeaderSchema> = {}) {
  const { block, checksum } = blockOf();
  const first = BigInt(number);
  const names = { origin: "mq0", run: "r", sender: "client", path: ["mq0"] };
  const figures = { firstId: first, count: 1, checksum, blockBytes: block.length, bodyBytes: 1 };
  const header = { ...names, ...figures, legs: [{ node: "mq1", queue: "q", first }], ...changes };
  return { serial: first, header, slice: block };
}
