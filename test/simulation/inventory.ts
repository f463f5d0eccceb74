import assert from "node:assert";
import { QueueRecordSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { VoidSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { decodeBlock, propertiesAt } from "../../src/model/block.js";
import { readEntry } from "../../src/queues/entry.js";
import { blockKey, PREFIX } from "../../src/store/keys.js";
import type { Contents } from "../../src/store/memory-disk.js";
import { decodeRecord } from "../../src/store/record.js";
import { serialOf } from "./bodies.js";

/** Messages that a queue has counted as gone. */
export interface Count {
  /** `NAME@NODE` */
  readonly queue: string;
  /** "removed" here, "voided" on their way here, or named by a void that is still "travelling" to it. */
  readonly kind: "removed" | "voided" | "travelling";
  readonly reason: string;
  readonly messages: number;
}

/** What is on one disk, read without the help of its node. */
export interface Inventory {
  /** By serial, the path that each message has come by. */
  readonly messages: ReadonlyMap<number, readonly string[]>;
  readonly counts: readonly Count[];
}

export function inventoryOf(node: string, contents: Contents): Inventory {
  const messages = new Map<number, readonly string[]>();
  const counts: Count[] = [];
  for (const [key, value] of contents) {
    if (key.startsWith(PREFIX.entry)) {
      const entry = readEntry(key, value);
      const block = entry && contents.get(blockKey(entry.block));
      assert(entry && block, `${key} at ${node} is damaged, or has no block`);
      for (const [offset, serial] of serialsIn(block).entries()) {
        if (entry.offsets.has(offset)) messages.set(serial, entry.header.path);
      }
    } else if (key.startsWith(PREFIX.queue)) {
      const queue = `${key.slice(PREFIX.queue.length)}@${node}`;
      const record = decodeRecord(key, QueueRecordSchema, value);
      for (const kind of ["removed", "voided"] as const) {
        for (const [reason, count] of Object.entries(record?.[kind] ?? {})) {
          counts.push({ queue, kind, reason, messages: Number(count) });
        }
      }
    } else if (key.startsWith(PREFIX.void)) {
      const record = decodeRecord(key, VoidSchema, value);
      assert(record, `${key} at ${node} is damaged`);
      const count = record.numbers.reduce((sum, { start, end }) => sum + Number(end - start), 0);
      const { queue, reason } = record;
      counts.push({ queue: `${queue}@${record.node}`, kind: "travelling", reason, messages: count });
    }
  }
  return { messages, counts };
}

/** Whether a disk has no message and no void left to pass on. */
export function isDrained(contents: Contents): boolean {
  return ![...contents.keys()].some((key) => key.startsWith(PREFIX.entry) || key.startsWith(PREFIX.void));
}

function serialsIn(block: Uint8Array): number[] {
  const messages = decodeBlock(block);
  return messages.bodies.map((body, offset) => serialOf(body, propertiesAt(messages, offset)?.correlationId));
}
