/** Lets code wait for a condition on state that other code changes. */
export class Changes {
  #waiters: (() => void)[] = [];

  /** A stop is a change too. */
  constructor(stop: AbortSignal) {
    stop.addEventListener("abort", () => this.notify(), { once: true });
  }

  notify(): void {
    if (this.#waiters.length > 0) for (const wake of this.#waiters.splice(0)) wake();
  }

  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await new Promise<void>((wake) => this.#waiters.push(wake));
  }
}
