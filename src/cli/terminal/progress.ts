import { isScreen } from "./style.js";

/** Work that ends before the first redraw shows nothing. */
const REDRAW_MS = 250;
const CLEAR_LINE = "\r\x1b[K";

/** Keeps one line of a terminal up to date with `describe()` while `work` runs, and then clears it. */
export async function withProgress<T>(describe: () => string, work: () => Promise<T>): Promise<T> {
  const screen = process.stderr;
  if (!isScreen(screen)) return work();
  // A line that wrapped could not be cleared.
  const draw = (): void => void screen.write(CLEAR_LINE + describe().slice(0, (screen.columns || 80) - 1));
  const timer = setInterval(draw, REDRAW_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    screen.write(CLEAR_LINE);
  }
}
