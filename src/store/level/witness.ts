import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { STORE_FORMAT } from "../format.js";

/** It is the first file that a store gets, so it also tells our directories from other people's. */
export const WITNESS_FILE = "HOPMQ";

const INTERVAL_MS = 250;

type Subject = "format" | "commit";

/**
 * Keeps the number of a recent commit in a file of its own, since a journal or a log that was cut or deleted
 * looks healthy. The number is only written after its commit is synced, so whatever a crash does to the file
 * leaves it too low, never too high. That is also why it needs no sync, and why a failure is ignored.
 *
 * The file states the store's format too, since LevelDB rewrites whatever it opens.
 */
export class Witness {
  readonly #file: string;
  #commit = 0;
  #timer: NodeJS.Timeout | undefined;
  #writing = Promise.resolve();

  constructor(path: string) {
    this.#file = join(path, WITNESS_FILE);
  }

  saw(syncedCommit: number): void {
    this.#commit = syncedCommit;
    this.#timer ??= setTimeout(() => void this.flush(), INTERVAL_MS).unref();
  }

  flush(): Promise<void> {
    if (this.#timer === undefined) return this.#writing;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const text = (): string => statement("format", STORE_FORMAT) + statement("commit", this.#commit);
    // Writing in place takes no new space on a full disk.
    const write = (): Promise<void> => writeFile(this.#file, text(), { flag: "r+" });
    this.#writing = this.#writing.then(write).catch(() => {});
    return this.#writing;
  }
}

/** A commit that is known to have been synced, or the format. Either is 0 if the file is empty or torn. */
export async function readWitness(path: string, subject: Subject): Promise<number> {
  const text = await readFile(join(path, WITNESS_FILE), "latin1");
  const number = Number(new RegExp(`${subject} (\\d{1,15}) `).exec(text)?.[1] ?? 0);
  return text.includes(statement(subject, number)) ? number : 0;
}

function statement(subject: Subject, number: number): string {
  return `${subject} ${number} ${crc32(String(number))}\n`;
}
