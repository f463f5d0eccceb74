import type { MessageInitShape } from "@bufbuild/protobuf";
import type { LaneRecord, LaneRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { readRanges, writeRanges } from "../model/wire.js";

/** A lane's record lists its positions as ranges. Beyond this many, an entry that is removed early leaves a hole. */
export const MAX_PIECES = 64;

/**
 * Which positions of a lane have an entry. So the lane reads by key and never searches, as LevelDB is slow to step
 * over deleted keys. It also means that a missing entry is noticed.
 *
 * Taking every other entry out of a long backlog would make the list as long. Such positions stay in it as _holes_,
 * which are only counted, until a read comes to them.
 */
export class Positions {
  readonly #listed: Ranges;
  #holes: number;
  #tail: number;

  constructor(record: LaneRecord | undefined) {
    this.#listed = new Ranges(readRanges(record?.positions ?? []));
    this.#holes = Number(record?.holes ?? 0);
    this.#tail = Number(record?.positions.at(-1)?.end ?? 0);
  }

  /** The position that the next entry will get. */
  get tail(): number {
    return this.#tail;
  }

  get entries(): number {
    return this.#listed.size - this.#holes;
  }

  get hasHoles(): boolean {
    return this.#holes > 0;
  }

  get ranges(): Iterable<Range> {
    return this.#listed;
  }

  get record(): Pick<MessageInitShape<typeof LaneRecordSchema>, "positions" | "holes"> {
    return { positions: writeRanges(this.#listed), holes: BigInt(this.#holes) };
  }

  /** Whether it has an entry or a hole. */
  has(position: number): boolean {
    return this.#listed.has(position);
  }

  firstFrom(position: number): number | undefined {
    return this.#listed.firstFrom(position);
  }

  listFrom(position: number, count: number): number[] {
    const positions: number[] = [];
    for (let at = this.firstFrom(position); at !== undefined; at = this.firstFrom(at + 1)) {
      if (positions.push(at) === count) break;
    }
    return positions;
  }

  occupy(position: number): void {
    this.#listed.add(position);
    this.#tail = Math.max(this.#tail, position + 1);
  }

  /** Returns whether it has left a hole. */
  vacate(position: number, mayLeaveHole: boolean): boolean {
    const isHole = mayLeaveHole && this.#listed.pieces >= MAX_PIECES && this.isInside(position);
    if (isHole) this.#holes++;
    else this.#listed.delete(position);
    if (this.entries === 0) {
      this.#listed.take(Infinity);
      this.#holes = 0;
    }
    return isHole;
  }

  closeHole(position: number): void {
    this.#listed.delete(position);
    this.#holes--;
  }

  /** Whether freeing a position would divide a range, now or as soon as an entry is appended. */
  isInside(position: number): boolean {
    const next = position + 1;
    return this.has(position - 1) && (next === this.#tail || this.has(next));
  }
}
