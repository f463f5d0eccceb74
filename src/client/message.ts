import { checkOptions } from "./arguments.js";
import { MessageView } from "./read-delivery.js";
import type { Parcel } from "./read-delivery.js";

export type Verdict = "acknowledge" | "retry";

export interface Settler {
  settle(tag: number, verdict: Verdict): Promise<void>;
  setAside(tag: number): void;
}

/** A message that a consumer holds. The first of `ack` and `retry` decides, and later calls change nothing. */
export class Message extends MessageView {
  readonly #settler: Settler;
  readonly #tag: number;
  #settled: Promise<void> | undefined;

  constructor(parcel: Parcel, offset: number, settler: Settler, tag: number) {
    super(parcel, offset);
    this.#settler = settler;
    this.#tag = tag;
  }

  /** Lets another message be fetched in the place of one that will be held for a while. */
  static setAside(message: Message): void {
    if (!message.#settled) message.#settler.setAside(message.#tag);
  }

  /** Removes the message from its queue. Resolves when that is on the node's disk, and need not be awaited. */
  ack(): Promise<void> {
    return (this.#settled ??= this.#settler.settle(this.#tag, "acknowledge"));
  }

  /** Gives the message back, to be delivered again. */
  retry(options?: Record<string, never>): Promise<void> {
    if (options !== undefined) checkOptions(options, [], "retry");
    return (this.#settled ??= this.#settler.settle(this.#tag, "retry"));
  }
}
