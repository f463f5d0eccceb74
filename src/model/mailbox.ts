import type { HopmqError } from "./errors.js";

/** Hands what callbacks bring to one reader that awaits it. It is for the sender's credit to bound it. */
export class Mailbox<Value extends object> implements AsyncIterable<Value> {
  readonly #values: Value[] = [];
  #end: "closed" | HopmqError | undefined;
  #wake: (() => void) | undefined;

  put(value: Value): void {
    if (!this.#end) this.#values.push(value);
    this.#wake?.();
  }

  /** The reader gets what has been put, and then comes to the end or is thrown the `failure`. */
  close(failure?: HopmqError): void {
    this.#end ??= failure ?? "closed";
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Value> {
    for (;;) {
      const value = this.#values.shift();
      if (value) yield value;
      else if (this.#end === "closed") return;
      else if (this.#end) throw this.#end;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }
}
