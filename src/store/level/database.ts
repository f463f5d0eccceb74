import type { Level } from "level";

/** Under Node, `level` is `classic-level`, whose own methods its types leave out. */
export type Database = Level<string, Uint8Array> & {
  compactRange(start: string, end: string): Promise<void>;
  getProperty(name: string): string;
};

/** Undefined where there is none. */
export type Value = Uint8Array | undefined;

export type Pair = [key: string, value: Uint8Array];

/** A value to put under a key, or undefined to delete it. */
export type Change = readonly [key: string, value: Value];

/** Sorts after every key that is in use. */
export const LAST_CHARACTER = "\u{10ffff}";
