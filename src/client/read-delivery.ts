import type { Delivery } from "../gen/hopmq/v1/messaging_pb.js";
import { decodeBlock } from "../model/block.js";
import { isIntact, readHeader } from "../model/bundle.js";
import { systemClock } from "../model/clock.js";
import type { Clock } from "../model/clock.js";
import { demand } from "../model/errors.js";
import { readFailure } from "../model/wire.js";
import type { Nodes } from "./line.js";
import { MessageView } from "./message-view.js";
import type { OpenedDelivery } from "./message-view.js";

/** The messages of a delivery, for looking at. A large body cannot be read. */
export function readDelivery(delivery: Delivery): MessageView[] {
  return readDeliveryFrom(undefined, delivery);
}

/** The same, for one that came from the preferred one of `nodes`, from which a large body can be read too. */
export function readDeliveryFrom(nodes: Nodes | undefined, delivery: Delivery): MessageView[] {
  const opened = openDelivery(delivery, nodes?.clock ?? systemClock, nodes);
  return opened.messages.bodies.map((_, offset) => new MessageView(opened, offset));
}

export function openDelivery(
  { bundle, attempt, deadLetter }: Delivery,
  clock: Clock,
  nodes: Nodes | undefined,
): OpenedDelivery {
  demand(bundle !== undefined, "a delivery has no bundle");
  const now = clock.now();
  const header = readHeader(bundle.header, now);
  // The views of a Buffer are Buffers, so the bodies will be.
  const block = Buffer.from(bundle.block.buffer, bundle.block.byteOffset, bundle.block.length);
  demand(isIntact({ header, block }), "a delivery does not match its checksum");
  const messages = decodeBlock(block);
  demand(messages.bodies.length === header.count, "a delivery does not match its count");
  const wallOffsetMs = clock.wall() - now;
  return {
    header,
    messages,
    attempt,
    deadLetter: deadLetter && readFailure(deadLetter),
    clock,
    wallOffsetMs,
    nodes,
  };
}
