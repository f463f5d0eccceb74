// What the applications of a drill write down. The audit judges by this, and not by what nodes say.

export interface Delivery {
  /** The message's place among those of its sender, from 0. */
  readonly number: number;
  readonly id: string;
  readonly intact: boolean;
  readonly redelivered: boolean;
  /** How often its node had been wiped by then. */
  readonly disk: number;
  /** Whether the node confirmed the acknowledgement. Undefined until that is known. */
  acknowledged?: boolean;
}

/** The messages from one origin to one queue. */
export class Book {
  readonly deliveries: Delivery[] = [];
  /** The numbers that have been delivered from the destination's present disk. */
  readonly arrived = new Set<number>();
  /** The numbers that had never left the origin when it was wiped. No node can know of them. */
  readonly wiped = new Set<number>();
  /** By number, the node that may have had the only copy when it was destroyed. */
  readonly exposed = new Map<number, string>();
  disk = 0;

  constructor(
    readonly origin: string,
    readonly queue: string,
    readonly node: string,
    /** Whether the queue has `keep_at_origin` and `order: strict`. */
    readonly guarded: boolean,
    /** By number, the ids of the messages that the origin has accepted. */
    readonly ids: readonly string[],
  ) {}

  get address(): string {
    return `${this.queue}@${this.node}`;
  }

  /** The numbers that were accepted, and have not arrived. */
  get missing(): number[] {
    return [...this.ids.keys()].filter((number) => !this.arrived.has(number));
  }

  enter(delivery: Omit<Delivery, "disk">): Delivery {
    const entry = { ...delivery, disk: this.disk };
    this.deliveries.push(entry);
    this.arrived.add(entry.number);
    return entry;
  }

  /** The destination has an empty disk, and is owed everything again. */
  startAfresh(): void {
    this.disk++;
    this.arrived.clear();
  }
}
