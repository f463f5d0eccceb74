import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { readDelivery } from "../../src/client/read-delivery.js";
import { DeliverySchema } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { formatAddress, parseAddress, parseQueueReference } from "../../src/model/address.js";
import { decodeBlock, encodeBlock } from "../../src/model/block.js";
import { formatEndpoint, parseEndpoint } from "../../src/model/endpoint.js";
import { HopmqError } from "../../src/model/errors.js";
import { printable } from "../../src/model/text.js";
import { parseDuration, parseSize } from "../../src/model/units.js";
import { anyBlock } from "./blocks.js";
import { LoadedDice, seeds } from "./loaded-dice.js";

/** What `parse` gives, or undefined if it refuses as it should: with a HopmqError in one short, printable line. */
function attempt<Result>(parse: () => Result) {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof HopmqError)) throw error;
    expect(error.message).toBe(printable(error.message).slice(0, 1200));
    return undefined;
  }
}

test.each(seeds(3))("text is read as something that reads back, or is refused (seed %i)", (seed) => {
  const dice = new LoadedDice(seed);
  const pieces = [
    "@",
    ":",
    "[::1]",
    "7400",
    "1.5",
    "h",
    "ms",
    "KiB",
    ".",
    "-",
    "q",
    "topic:",
    "list:",
    "rule:",
    "*",
    ",",
  ];
  for (let count = 0; count < 500; count++) {
    const text = dice.some(3, () => (dice.chance(0.4) ? dice.text() : dice.pick(pieces))).join("");
    for (const parse of [parseAddress, parseQueueReference]) {
      const address = attempt(() => parse(text));
      if (address) expect(parse(formatAddress(address))).toEqual(address);
    }
    const endpoint = attempt(() => parseEndpoint(text));
    if (endpoint) expect(parseEndpoint(formatEndpoint(endpoint))).toEqual(endpoint);
    for (const parse of [parseDuration, parseSize])
      expect(attempt(() => parse(text)) ?? 0).toSatisfy(Number.isSafeInteger);
  }
});

test.each(seeds(3))("a block that opens can be written again, and is no larger (seed %i)", (seed) => {
  const dice = new LoadedDice(seed);
  for (let count = 0; count < 500; count++) {
    const { block } = anyBlock(dice);
    const mangled = dice.chance(0.5) ? dice.mangle(block) : block;
    const messages = attempt(() => decodeBlock(mangled));
    if (!messages) continue;
    const again = encodeBlock(messages);
    expect(again.length).toBeLessThanOrEqual(mangled.length);
    expect(Buffer.compare(encodeBlock(decodeBlock(again)), again)).toBe(0);
  }
});

test.each(seeds(3))("the library shows every field of a delivery, or refuses it (seed %i)", (seed) => {
  const dice = new LoadedDice(seed);
  for (let count = 0; count < 300; count++) {
    const { block, ...figures } = anyBlock(dice);
    const names = { origin: "mq1", run: "r", sender: "client" };
    const header = { ...names, ...figures, checksum: crc32(block), blockBytes: block.length };
    const delivery = dice.distort(DeliverySchema, { bundle: { header, block } }, 0.05);
    const messages = attempt(() => readDelivery(delivery));
    if (messages) expect(JSON.parse(JSON.stringify(messages))).toHaveLength(delivery.bundle!.header!.count);
  }
});
