import type { MessageInitShape } from "@bufbuild/protobuf";
import type { ResumeSchema } from "../gen/hopmq/v1/link_pb.js";
import { isIntact } from "../model/bundle.js";
import type { Bundle, Header } from "../model/bundle.js";
import { demand } from "../model/errors.js";
import { Ranges } from "../model/ranges.js";
import { writeRanges } from "../model/wire.js";

interface PartialBundle extends Bundle {
  readonly serial: number;
  offset: number;
}

/** Serials skip only where a session broke, so this reaches back a long way. */
const REMEMBERED_RANGES = 64;

/** How far one run of a neighbour has got with its parcels. It outlives a session, but only in memory. */
export class Arrivals {
  /** The neighbour's run. */
  readonly run: string;
  readonly #committed = new Ranges();
  /** By priority. */
  readonly #partial = new Map<number, PartialBundle>();

  constructor(run: string) {
    this.run = run;
  }

  get resume(): MessageInitShape<typeof ResumeSchema> {
    return {
      run: this.run,
      committed: writeRanges(this.#committed),
      partial: Array.from(this.#partial.values(), ({ serial, offset }) => ({
        serial: BigInt(serial),
        offset,
      })),
    };
  }

  /** Takes a bundle's first slice. Returns the bundle if that was all of it. */
  begin(serial: number, header: Header, slice: Uint8Array): Bundle | undefined {
    this.#partial.delete(header.priority);
    if (slice.length >= header.blockBytes) return checked({ header, block: slice });
    this.#partial.set(header.priority, {
      serial,
      header,
      block: Buffer.allocUnsafe(header.blockBytes),
      offset: 0,
    });
    return this.extend(serial, slice);
  }

  /** Takes a later slice. Returns the bundle if that was the last. */
  extend(serial: number, slice: Uint8Array): Bundle | undefined {
    const partial = [...this.#partial.values()].find((candidate) => candidate.serial === serial);
    demand(partial !== undefined, "a slice belongs to no bundle");
    const { header, block, offset } = partial;
    if (offset + slice.length >= block.length) this.#partial.delete(header.priority);
    demand(offset + slice.length <= block.length, "a bundle is longer than its header says");
    block.set(slice, offset);
    partial.offset += slice.length;
    return partial.offset === block.length ? checked({ header, block }) : undefined;
  }

  committed(serial: number): void {
    this.#committed.add(serial);
    const oldest = this.#committed.rangeFrom(0);
    if (oldest && this.#committed.pieces > REMEMBERED_RANGES)
      this.#committed.delete(oldest.start, oldest.end);
  }
}

function checked(bundle: Bundle): Bundle {
  demand(isIntact(bundle), "a bundle does not match its checksum");
  return bundle;
}
