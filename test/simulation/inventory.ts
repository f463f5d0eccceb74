import assert from "node:assert";
import { HistoryRecordSchema, QueueRecordSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { VoidSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { DurableBindingSchema, KeepsakeSchema } from "../../src/gen/hopmq/v1/directory_pb.js";
import type { Change } from "../../src/gen/hopmq/v1/directory_pb.js";
import { decodeBlock, propertiesAt } from "../../src/model/block.js";
import { DEAD_LETTERED } from "../../src/model/flow.js";
import { readEntry } from "../../src/queues/entry.js";
import { keptFlowOf } from "../../src/queues/kept-copies.js";
import { blockKey, HISTORY_KEY, PREFIX } from "../../src/store/keys.js";
import type { Contents } from "../../src/store/memory-disk.js";
import { decodeRecord } from "../../src/store/record.js";
import { serialOf } from "./bodies.js";
import type { Place } from "./history.js";
import type { Want } from "./routing.js";

/** Messages that a queue has counted as gone. */
export interface Count {
  /** `NAME@NODE` */
  readonly queue: string;
  /** "removed" here, "voided" on their way here, or named by a void that is still "travelling" to it. */
  readonly kind: "removed" | "voided" | "travelling";
  readonly reason: string;
  readonly messages: number;
}

/** A message in one lane. */
interface Copy {
  /** The nodes that it has come by. */
  readonly path: string;
  /** Where it is going. The queue is `*` until a message for many has reached its node. */
  readonly legs: readonly Place[];
}

/** What is on one disk, read without the help of its node. */
export interface Inventory {
  readonly node: string;
  /** By serial. */
  readonly messages: ReadonlyMap<number, readonly Copy[]>;
  readonly counts: readonly Count[];
  /** The subscriptions and memberships that were added at run time. */
  readonly wants: readonly Want[];
  /** By node, the last change to those: of this node, and in its copy of each neighbour's. */
  readonly changes: ReadonlyMap<string, string>;
}

export function inventoryOf(node: string, contents: Contents): Inventory {
  const messages = new Map<number, readonly Copy[]>();
  const wants: Want[] = [];
  const changes = new Map<string, string>();
  const changed = (of: string, last?: Change) => last && changes.set(of, `${last.run}.${last.counter}`);
  const counts: Count[] = [];
  for (const [key, value] of contents) {
    if (isKeptCopy(key)) continue;
    if (key.startsWith(PREFIX.entry)) {
      const entry = readEntry(key, value);
      const block = entry && contents.get(blockKey(entry.block));
      assert(entry && block, `${key} at ${node} is damaged, or has no block`);
      const copy = { path: entry.header.path.join(" "), legs: entry.header.legs };
      for (const [offset, serial] of serialsIn(block).entries()) {
        if (entry.offsets.has(offset)) messages.set(serial, [...(messages.get(serial) ?? []), copy]);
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
      if (reason === DEAD_LETTERED) continue;
      counts.push({ queue: `${queue}@${record.node}`, kind: "travelling", reason, messages: count });
    } else if (key.startsWith(PREFIX.binding)) {
      const record = decodeRecord(key, DurableBindingSchema, value);
      assert(record, `${key} at ${node} is damaged`);
      const { queue, address, group, where } = record;
      wants.push({ node, queue, address, group, where });
    } else if (key.startsWith(PREFIX.keepsake)) {
      changed(key.slice(PREFIX.keepsake.length), decodeRecord(key, KeepsakeSchema, value)?.latest);
    } else if (key === HISTORY_KEY) {
      changed(node, decodeRecord(key, HistoryRecordSchema, value)?.history.at(-1));
    }
  }
  return { node, messages, counts, wants, changes };
}

/** The paths of those copies of a message that are in a place, or on their way to it. */
export function pathsTo({ messages }: Inventory, serial: number, place: Place): string[] {
  const leadsThere = ({ node, queue }: Place) => node === place.node && [place.queue, "*"].includes(queue);
  return (messages.get(serial) ?? []).filter(({ legs }) => legs.some(leadsThere)).map(({ path }) => path);
}

/** Whether a disk has no message, void or report left to pass on. */
export function isDrained(contents: Contents): boolean {
  const prefixes = [PREFIX.entry, PREFIX.void, PREFIX.report];
  return ![...contents.keys()].some(
    (key) => !isKeptCopy(key) && prefixes.some((prefix) => key.startsWith(prefix)),
  );
}

export function isKeptCopy(key: string): boolean {
  return key.startsWith(PREFIX.entry) && keptFlowOf(key.slice(PREFIX.entry.length)) !== undefined;
}

function serialsIn(block: Uint8Array): number[] {
  const messages = decodeBlock(block);
  return messages.bodies.map((body, offset) => serialOf(body, propertiesAt(messages, offset)?.correlationId));
}
