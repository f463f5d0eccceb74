/** Entries in memory that no reader has taken yet, over all lanes. */
const MAX_ENTRIES = 16_384;

/** The most that one lane keeps, and reads at a time. */
const MAX_WINDOW = 1024;

interface Windowed {
  /** Lets go of the entries in memory. They are read again when they are needed. */
  closeWindow(): void;
}

/** Bounds the memory that lanes use to look ahead, however many lanes there are and however long. */
export class Windows {
  readonly #sizes = new Map<Windowed, number>();
  #total = 0;

  /** How many entries one lane may keep now. */
  get share(): number {
    return Math.min(MAX_WINDOW, Math.ceil(MAX_ENTRIES / 2 / (this.#sizes.size + 1)));
  }

  resized(lane: Windowed, size: number): void {
    this.#total += size - (this.#sizes.get(lane) ?? 0);
    if (size === 0) this.#sizes.delete(lane);
    else this.#sizes.set(lane, size);
    if (size === 0 || this.#total <= MAX_ENTRIES) return;
    for (const oldest of this.#sizes.keys()) {
      if (this.#total <= MAX_ENTRIES) break;
      if (oldest !== lane) oldest.closeWindow();
    }
  }
}
