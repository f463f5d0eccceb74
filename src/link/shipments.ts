import type { Void } from "../model/flow.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import type { Consignment, TransmitQueue } from "../queues/transmit-queue.js";

/** A parcel that has been begun, and that the neighbour has not yet acknowledged. */
export interface Shipment {
  readonly serial: number;
  readonly cargo: Consignment | Void;
  /** When its last byte was sent. */
  finishedAt: number | undefined;
}

/** A bundle of which the neighbour has the first `offset` bytes. */
export interface Remainder {
  readonly shipment: Shipment;
  readonly offset: number;
}

/**
 * What one link has in doubt. It outlives a session, so that the next one can ask how far that got.
 * Forgetting it would only cause parcels to be sent again.
 */
export class Shipments {
  readonly #queue: TransmitQueue;
  /** In the order of their serials. */
  readonly #shipments = new Map<number, Shipment>();
  /** By priority. */
  readonly #remainders = new Map<number, Remainder & Consignment>();
  #nextSerial = 1;

  constructor(queue: TransmitQueue) {
    this.#queue = queue;
  }

  /** When the oldest that is wholly sent was finished. */
  get waitingSince(): number | undefined {
    for (const { finishedAt } of this.#shipments.values()) if (finishedAt !== undefined) return finishedAt;
    return undefined;
  }

  begin(cargo: Consignment | Void): Shipment {
    const shipment = { serial: this.#nextSerial++, cargo, finishedAt: undefined };
    this.#shipments.set(shipment.serial, shipment);
    return shipment;
  }

  /** The neighbour has these on disk, and only now may our copies go. */
  acknowledge(committed: readonly Range[]): void {
    const serials = new Ranges(committed);
    for (const { serial, cargo, finishedAt } of this.#shipments.values()) {
      if (serials.firstFrom(serial) === undefined) break;
      if (!serials.has(serial) || finishedAt === undefined) continue;
      this.#shipments.delete(serial);
      if ("entry" in cargo) this.#queue.remove(cargo);
      else this.#queue.voids.remove(cargo);
    }
  }

  /** The neighbour will not take this bundle. It is for the caller to remove it from its lane. */
  rejected(serial: number): Consignment | undefined {
    const { cargo, finishedAt } = this.#shipments.get(serial) ?? {};
    if (!cargo || !("entry" in cargo) || finishedAt === undefined) return undefined;
    this.#shipments.delete(serial);
    return cargo;
  }

  /** Settles the doubts of earlier sessions. `offsets` says, by serial, how much of a block has arrived. */
  resume(committed: readonly Range[], offsets: ReadonlyMap<number, number>): void {
    this.acknowledge(committed);
    this.#remainders.clear();
    for (const shipment of this.#shipments.values()) {
      const { serial, cargo } = shipment;
      const offset = offsets.get(serial) ?? Infinity;
      if (!("entry" in cargo) || offset >= cargo.entry.header.blockBytes) {
        this.#shipments.delete(serial);
        continue;
      }
      shipment.finishedAt = undefined;
      this.#remainders.set(cargo.lane.priority, { ...cargo, shipment, offset });
      this.#queue.putFirst(cargo.lane);
    }
  }

  /** Where to carry on with this bundle, if anywhere. Any other of its priority displaces the part that arrived. */
  remainderOf({ lane, entry }: Consignment): Remainder | undefined {
    const remainder = this.#remainders.get(lane.priority);
    if (!remainder) return undefined;
    this.#remainders.delete(lane.priority);
    if (remainder.lane === lane && remainder.entry.position === entry.position) return remainder;
    this.#shipments.delete(remainder.shipment.serial);
    return undefined;
  }
}
