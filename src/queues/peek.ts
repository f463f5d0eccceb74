import { decodeBlock, excerpt } from "../model/block.js";
import type { Messages } from "../model/block.js";
import { headerBytes, isIntact, legsFrom } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { compareText } from "../model/sorted.js";
import { MiB } from "../model/units.js";
import type { Committer } from "../store/committer.js";
import { blockKey } from "../store/keys.js";
import type { Delivery } from "./consumer.js";
import { describeMessages } from "./entry.js";
import type { Entry } from "./entry.js";
import type { Lane } from "./lane.js";
import { KEY_LANE } from "./order-keys.js";
import { endOfEqualAttempts } from "./shelf.js";

/** The place of the next message to show. */
export interface Cursor {
  readonly priority: number;
  readonly lane: string;
  readonly position: number;
  readonly offset: number;
}

export interface Page {
  readonly deliveries: Delivery[];
  /** Undefined at the end of the queue. */
  readonly cursor: Cursor | undefined;
}

const PAGE_BYTES = MiB;
const PAGE_DELIVERIES = 1000;
const ENTRIES_AT_ONCE = 64;

/** Up to `count` of the messages in `lanes`, higher priorities first. Nothing is changed. */
export async function peek(
  committer: Committer,
  lanes: readonly Lane[],
  count: number,
  from?: Cursor,
): Promise<Page> {
  const deliveries: Delivery[] = [];
  let left = count;
  let bytes = 0;
  for await (const { lane, entry, offset: first } of entriesFrom(lanes, from)) {
    const block = await readBlock(committer, lane, entry);
    if (!block) continue;
    let messages: Messages | undefined;
    for (let rest = entry.offsets.rangeFrom(first); rest;) {
      const { start } = rest;
      if (left === 0 || bytes >= PAGE_BYTES || deliveries.length === PAGE_DELIVERIES) {
        const cursor = { priority: lane.priority, lane: lane.name, position: entry.position, offset: start };
        return { deliveries, cursor };
      }
      const end = endOfEqualAttempts(entry, { start, end: Math.min(rest.end, start + left) });
      const open = (): Messages => (messages ??= decodeBlock(block));
      const part = excerpt({ header: entry.header, block }, { start, end }, open);
      const bundle = entry.deadLetter
        ? { ...part, header: { ...part.header, legs: legsFrom(entry.header, start) } }
        : part;
      deliveries.push({ bundle, attempt: entry.attempts[start] ?? 0, deadLetter: entry.deadLetter });
      left -= end - start;
      bytes += headerBytes(bundle.header) + bundle.block.length;
      rest = entry.offsets.rangeFrom(end);
    }
  }
  return { deliveries, cursor: undefined };
}

/** When the oldest message in `lanes` arrived, by this node's wall clock. Undefined if there is none. */
export async function oldestArrival(lanes: readonly Lane[]): Promise<number | undefined> {
  const heads = (await Promise.all(lanes.map((lane) => look(lane, 0, 1)))).flat();
  return heads.length === 0
    ? undefined
    : heads.reduce((ms, head) => Math.min(ms, head.arrivedAtMs), Infinity);
}

async function* entriesFrom(
  lanes: readonly Lane[],
  from: Cursor | undefined,
): AsyncIterable<{ lane: Lane; entry: Entry; offset: number }> {
  for (const lane of lanes.toSorted(inTurn)) {
    if (from && inTurn(lane, { priority: from.priority, name: from.lane }) < 0) continue;
    const resumed = from?.lane === lane.name ? from : undefined;
    for (let position = resumed?.position ?? 0; position < lane.tail;) {
      const entries = await look(lane, position, ENTRIES_AT_ONCE);
      for (const entry of entries) {
        yield { lane, entry, offset: entry.position === resumed?.position ? resumed.offset : 0 };
      }
      position = (entries.at(-1)?.position ?? Infinity) + 1;
    }
  }
}

function inTurn(a: Pick<Lane, "priority" | "name">, b: Pick<Lane, "priority" | "name">): number {
  return b.priority - a.priority || rankOf(a) - rankOf(b) || compareText(a.name, b.name);
}

/** What waits in the lane of an order key is older than the rest of that key, and an export has to keep their order. */
function rankOf({ name }: Pick<Lane, "name">): number {
  return name.split("/")[2] === KEY_LANE ? 0 : 1;
}

function look(lane: Lane, from: number, count: number): Promise<Entry[]> {
  return new Promise((resolve) => lane.look(from, count, resolve));
}

/** Undefined if the entry has gone meanwhile. */
async function readBlock(committer: Committer, lane: Lane, entry: Entry): Promise<Uint8Array | undefined> {
  const [block] = await committer.fetch([blockKey(entry.block)]);
  if (block && isIntact({ header: entry.header, block })) return block;
  const isGone = await new Promise((resolve) =>
    lane.read([entry.position], ({ length }) => resolve(length === 0)),
  );
  if (isGone) return undefined;
  throw new HopmqError(
    "STORE_DAMAGED",
    `The block of ${describeMessages(entry.header)} is damaged. The queue passes over it when its turn comes.`,
  );
}
