import type { Batch } from "../store.js";
import type { Change, Pair, Value } from "./database.js";
import type { Place } from "./journal.js";

/** How many spans make a full journal. Each costs a synced write to LevelDB, and perhaps a pack. */
const SPANS = 4;
/** The oldest is moved while the journal still has room for one more. */
const CROWDED_SHARE = 1 - 1 / SPANS;

/** Small changes would otherwise take far more of the heap than of the journal. */
const SPAN_KEYS = 2048;

/** A run of commits that lie side by side in the journal, with the last change that they made to each key. */
interface Span {
  readonly changes: Map<string, Value>;
  readonly start: number;
  end: number;
  readonly firstCommit: number;
  lastCommit: number;
}

/** The changes that are in the journal, and not yet in LevelDB. Whatever is read has to be looked for here first. */
export class RecentChanges {
  readonly #journalBytes: number;
  /** The oldest first. */
  readonly #spans: Span[] = [];
  #growing: Span | undefined;

  constructor(journalBytes: number) {
    this.#journalBytes = journalBytes;
  }

  /** The first that LevelDB lacks, or Infinity. */
  get oldestCommit(): number {
    return this.#spans[0]?.firstCommit ?? Infinity;
  }

  get isCrowded(): boolean {
    const bytes = this.#spans.reduce((sum, { start, end }) => sum + end - start, 0);
    return this.#spans.length > SPANS || bytes > CROWDED_SHARE * this.#journalBytes;
  }

  hasRoomAt({ start, end }: Place): boolean {
    return (
      this.#spans.length <= 2 * SPANS && this.#spans.every((span) => span.end <= start || end <= span.start)
    );
  }

  add({ start, end }: Place, commit: number, changes: Iterable<Change>): void {
    if (this.#growing?.end !== start) {
      this.#growing = { changes: new Map(), start, end, firstCommit: commit, lastCommit: commit };
      this.#spans.push(this.#growing);
    }
    const span = this.#growing;
    for (const [key, value] of changes) span.changes.set(key, value);
    span.end = end;
    span.lastCommit = commit;
    if (end - span.start >= this.#journalBytes / SPANS || span.changes.size >= SPAN_KEYS)
      this.#growing = undefined;
  }

  /** Has `store` keep the oldest span, but for the values that have been deleted since, and then forgets it. */
  async moveOldest(store: (changes: Change[], lastCommit: number) => Promise<void>): Promise<void> {
    const [span] = this.#spans;
    if (!span) return;
    if (span === this.#growing) this.#growing = undefined;
    const changes = [...span.changes].filter(([key, value]) => !value || this.#newestWith(key)?.get(key));
    await store(changes, span.lastCommit);
    this.#spans.shift();
  }

  /** The same for all spans at once, with a batch on top. Nothing may be added meanwhile. */
  async moveAll(batch: Batch, store: (changes: Change[]) => Promise<void>): Promise<void> {
    await store([...new Map([...this.#spans.flatMap(({ changes }) => [...changes]), ...batch])]);
    this.#spans.length = 0;
    this.#growing = undefined;
  }

  /** `readStored` gets the keys that have not changed lately. */
  async read(keys: readonly string[], readStored: (keys: string[]) => Promise<Value[]>): Promise<Value[]> {
    const places: number[] = [];
    const others: string[] = [];
    const values = keys.map((key, place) => {
      const changes = this.#newestWith(key);
      if (changes) return copyOf(changes.get(key));
      places.push(place);
      others.push(key);
      return undefined;
    });
    const stored = others.length > 0 ? await readStored(others) : [];
    for (const [index, place] of places.entries()) values[place] = stored[index];
    return values;
  }

  /** `stored` is what LevelDB has under the prefix at this very moment. */
  scan(prefix: string, stored: AsyncIterable<Pair>): AsyncIterable<Pair> {
    const latest = new Map<string, Value>();
    for (const { changes } of this.#spans)
      for (const [key, value] of changes) if (key.startsWith(prefix)) latest.set(key, value);
    const recent = Array.from(latest, ([key, value]) => ({
      key,
      order: Buffer.from(key),
      value: copyOf(value),
    }));
    return overlay(
      recent.sort((a, b) => b.order.compare(a.order)),
      stored,
    );
  }

  #newestWith(key: string): Batch | undefined {
    return this.#spans.findLast(({ changes }) => changes.has(key))?.changes;
  }
}

/** `recent` has the last key first. LevelDB sorts by UTF-8, as strings do not. */
async function* overlay(
  recent: { key: string; order: Buffer; value: Value }[],
  stored: AsyncIterable<Pair>,
): AsyncIterable<Pair> {
  for await (const pair of stored) {
    let isReplaced = false;
    for (let next; (next = recent.at(-1)) && next.order.compare(Buffer.from(pair[0])) <= 0; recent.pop()) {
      isReplaced = next.key === pair[0];
      if (next.value) yield [next.key, next.value];
    }
    if (!isReplaced) yield pair;
  }
  for (const { key, value } of recent.reverse()) if (value) yield [key, value];
}

export function copyOf(value: Value): Value {
  return value && Buffer.from(value);
}
