import { demand } from "../model/errors.js";
import type { HopmqError } from "../model/errors.js";

/** How many more frames the other end will take, for one sender that awaits its turn. */
export class Credit {
  readonly #most: number;
  #left = 0;
  #end: HopmqError | undefined;
  #wake: (() => void) | undefined;

  constructor(most: number) {
    this.#most = most;
  }

  grant(frames: number): void {
    this.#left += frames;
    demand(this.#left <= this.#most, "it gave more credit than it may");
    this.#wake?.();
  }

  /** From now on `spend` throws. */
  end(reason: HopmqError): void {
    this.#end ??= reason;
    this.#wake?.();
  }

  async spend(): Promise<void> {
    while (this.#left === 0 && !this.#end) await new Promise<void>((resolve) => (this.#wake = resolve));
    if (this.#end) throw this.#end;
    this.#left--;
  }
}
