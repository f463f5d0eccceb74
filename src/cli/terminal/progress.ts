import { formatSize, MiB } from "../../model/units.js";
import { isScreen } from "./style.js";

/** Work that ends before the first redraw shows nothing. */
const REDRAW_MS = 250;
const CLEAR_LINE = "\r\x1b[K";

/** Keeps one line of a terminal up to date with `describe()` while `work` runs, and then clears it. */
export async function withProgress<T>(describe: () => string, work: () => Promise<T>): Promise<T> {
  const screen = process.stderr;
  if (!isScreen(screen)) return work();
  let shown = "";
  // A line that wrapped could not be cleared.
  const draw = (): void => {
    const line = describe().slice(0, (screen.columns || 80) - 1);
    if (line + shown !== "") screen.write(CLEAR_LINE + line);
    shown = line;
  };
  const timer = setInterval(draw, REDRAW_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    screen.write(CLEAR_LINE);
  }
}

/** Makes way for a line of output. The next redraw brings back whatever is still to be shown. */
export function clearProgress(): void {
  if (isScreen(process.stderr)) process.stderr.write(CLEAR_LINE);
}

/** Counts the bytes of one body as they pass. */
export class Transfer {
  readonly #verb: string;
  readonly #totalBytes: number | undefined;
  #bytes = 0;

  constructor(verb: string, totalBytes: number | undefined) {
    this.#verb = verb;
    this.#totalBytes = totalBytes;
  }

  /** Empty until there is something to show, so that it does not get in the way of one who is typing the body. */
  get progress(): string {
    const total = this.#totalBytes;
    const share = total ? ` of ${formatSize(total)} (${Math.floor((100 * this.#bytes) / total)}%)` : "";
    return this.#bytes < MiB ? "" : `${this.#verb} ${formatSize(this.#bytes)}${share}`;
  }

  /** The same chunks, and their `size` if that is known. */
  follow(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> & { size: number | undefined } {
    return Object.assign(this.#count(chunks), { size: this.#totalBytes });
  }

  async *#count(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      this.#bytes += chunk.length;
      yield chunk;
    }
  }
}
