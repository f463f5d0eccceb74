import { FileKind } from "../gen/hopmq/v1/recovery_pb.js";
import { isIntact, writeHeader } from "../model/bundle.js";
import { timestamp } from "../model/clock.js";
import { writeVoid } from "../model/flow.js";
import { randomToken } from "../model/random.js";
import { MiB } from "../model/units.js";
import type { Run } from "../node/run.js";
import type { Entry } from "../queues/entry.js";
import type { Lane } from "../queues/lane.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import type { Committer } from "../store/committer.js";
import { blockKey } from "../store/keys.js";
import { bodyItems } from "./body-items.js";
import type { NewItem } from "./sections.js";

const ENTRIES_AT_ONCE = 256;
const BLOCKS_AT_ONCE_BYTES = 4 * MiB;

/**
 * A copy of what waits in a transmit queue now, in the order in which the link would send it. It all stays in the
 * queue too, since a file can be lost: the ledgers drop whichever copy comes second.
 */
export async function* exportOf(run: Run, queue: TransmitQueue): AsyncGenerator<NewItem> {
  const { committer, clock, totals } = run.context;
  const now = clock.now();
  const lanes = queue.lanes.sort((a, b) => b.priority - a.priority).map((lane) => ({ lane, end: lane.tail }));
  // What may have left must not be recalled and given to another provider.
  for (const { lane } of lanes) lane.touch();
  const head = {
    kind: FileKind.QUEUE,
    network: run.plan.topology.network,
    node: run.plan.node,
    peer: queue.shared.node,
    madeAtMs: BigInt(timestamp(clock)),
    token: randomToken(run.random),
    nextBlock: BigInt(totals.nextBlock),
  };
  // As on the link, only what is on disk may leave.
  await committer.committed();
  yield { head };
  for (const each of queue.voids.all) yield { void: writeVoid(each) };

  let [messages, damaged] = [0, 0];
  for (const { lane, end } of lanes) {
    for await (const [entry, block] of bundlesOf(committer, lane, end)) {
      const { header } = entry;
      let isWhole = block !== undefined && isIntact({ header, block });
      if (isWhole) yield { bundle: { header: writeHeader(header, now), block } };
      if (isWhole && header.large) isWhole = yield* bodyItems(header.large, (key) => readOne(committer, key));
      if (isWhole) messages += header.count;
      else if (lane.holds(entry)) damaged += header.count;
    }
  }
  yield { end: { messages: BigInt(messages), damaged: BigInt(damaged) } };
}

/** The next entries of a lane from a position on, as they are in the tick in which `then` is called. */
export function lookAt<Result>(
  lane: Lane,
  from: number,
  then: (entries: Entry[]) => Result,
): Promise<Result> {
  return new Promise((resolve) => lane.look(from, ENTRIES_AT_ONCE, (entries) => resolve(then(entries))));
}

/** So many of the entries, from the first, that their blocks may be in memory together. */
function fewOf(entries: readonly Entry[]): Entry[] {
  let bytes = 0;
  return entries.filter(
    ({ header }, index) => (bytes += header.blockBytes) <= BLOCKS_AT_ONCE_BYTES || index === 0,
  );
}

/** An entry that leaves the lane meanwhile may come without its block. */
async function* bundlesOf(
  committer: Committer,
  lane: Lane,
  end: number,
): AsyncGenerator<[Entry, Uint8Array | undefined]> {
  for (let from = 0; ;) {
    const entries = await lookAt(lane, from, (next) => fewOf(next.filter(({ position }) => position < end)));
    const last = entries.at(-1);
    if (!last) return;
    const blocks = await committer.fetch(entries.map(({ block }) => blockKey(block)));
    for (const [index, entry] of entries.entries()) yield [entry, blocks[index]];
    from = last.position + 1;
  }
}

async function readOne(committer: Committer, key: string): Promise<Uint8Array | undefined> {
  return (await committer.fetch([key]))[0];
}
