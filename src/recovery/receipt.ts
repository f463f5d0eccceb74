import { FileKind } from "../gen/hopmq/v1/recovery_pb.js";
import type { FileHead } from "../gen/hopmq/v1/recovery_pb.js";
import type { Header } from "../model/bundle.js";
import { flowName, flowOf, numbersOf, readVoid, writeVoid } from "../model/flow.js";
import type { Flow } from "../model/flow.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import type { Run } from "../node/run.js";
import type { Entry } from "../queues/entry.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import { inParts } from "../queues/voids.js";
import { lookAt } from "./export-queue.js";
import { MAX_RECEIPT_RANGES } from "./limits.js";
import type { NewItem, OpenFile } from "./sections.js";

/** The messages of a file that the neighbour has on disk: the acknowledgement, for carrying back. */
export class Receipt {
  readonly #flows = new Map<string, { flow: Flow; numbers: Ranges }>();
  #ranges = 0;
  #messages = 0;

  add(header: Header): void {
    const noted = header.legs.map((leg) => this.note(flowOf(header, leg), numbersOf(header, leg)));
    if (!noted.includes(false)) this.#messages += header.count;
  }

  /** Returns false if it is full. What it leaves out stays in its queue, and is in the next file. */
  note(flow: Flow, { start, end }: Range): boolean {
    if (this.#ranges >= MAX_RECEIPT_RANGES) return false;
    const known = this.#flows.get(flowName(flow)) ?? { flow, numbers: new Ranges() };
    this.#flows.set(flowName(flow), known);
    this.#ranges -= known.numbers.pieces;
    known.numbers.add(start, end);
    this.#ranges += known.numbers.pieces;
    return true;
  }

  covers(header: Header): boolean {
    return header.legs.every((leg) => {
      const { start, end } = numbersOf(header, leg);
      const taken = this.#flows.get(flowName(flowOf(header, leg)))?.numbers.rangeFrom(start);
      return taken?.start === start && taken.end >= end;
    });
  }

  /** The file that answers the one with this head. */
  *answering({ network, node, peer, madeAtMs, token, nextBlock }: FileHead): Generator<NewItem> {
    yield { head: { kind: FileKind.RECEIPT, network, node: peer, peer: node, madeAtMs, token, nextBlock } };
    for (const { flow, numbers } of this.#flows.values()) {
      for (const part of inParts({ flow, numbers: [...numbers], reason: "taken", hops: 0 }))
        yield { taken: writeVoid(part) };
    }
    yield { end: { messages: BigInt(this.#messages) } };
  }
}

/** Removes from a transmit queue what the neighbour says that it has, and returns how many messages that was. */
export async function applyReceipt(
  run: Run,
  queue: TransmitQueue,
  { head, items }: OpenFile,
): Promise<number> {
  const receipt = new Receipt();
  for await (const { taken } of items) {
    if (!taken) continue;
    const { flow, numbers } = readVoid(taken);
    for (const range of numbers) receipt.note(flow, range);
  }
  // The same numbers can have come to the queue again since, by a detour or a retry, and that may be their only copy.
  const isTaken = ({ block, header }: Entry): boolean => block < head.nextBlock && receipt.covers(header);
  let removed = 0;
  for (const { lane, end } of queue.lanes.map((each) => ({ lane: each, end: each.tail }))) {
    const removeTaken = (entries: readonly Entry[]): number => {
      for (const entry of entries) {
        if (queue.lane(lane.target, lane.priority) !== lane || !lane.isWaiting(entry) || !isTaken(entry))
          continue;
        queue.remove({ lane, entry });
        removed += entry.header.count;
      }
      return (entries.at(-1)?.position ?? end) + 1;
    };
    for (let from = 0; from < end; await run.context.committer.committed())
      from = await lookAt(lane, from, removeTaken);
  }
  return removed;
}
