import { HopmqError, messageOf, systemCodeOf } from "../../model/errors.js";
import { printable } from "../../model/text.js";

// LevelDB passes on only the text of an error, where Node gives its code.
const NO_SPACE = /^(ENOSPC|EDQUOT)|: (No space left on device|(Dis[ck] q|Q)uota exceeded)$|not enough space/;
const NOT_WRITABLE = /^(EACCES|EPERM|EROFS)|: (Permission denied|Read-only file system)$/;
/** The last two are what a file that was deleted and a table that was cut short give. */
const DAMAGED = /^Corruption: |^(IO error|NotFound): .*: (No such file or directory|Invalid argument)$/;

/** Says what an error from LevelDB or the file system means for the store in `directory`. */
export function storeError(directory: string, error: unknown): HopmqError {
  if (error instanceof HopmqError) return error;
  const cause = rootCause(error);
  const detail = messageOf(cause);
  const name = printable(directory);
  if (systemCodeOf(cause) === "LEVEL_LOCKED") return locked(directory, "another process");
  if (isDamage(cause)) return damaged(directory, detail);
  if (NO_SPACE.test(detail)) {
    const message = `The disk that holds ${name} is full. Free some space on it.`;
    return new HopmqError("DISK_FULL", message, { cause });
  }
  const message = NOT_WRITABLE.test(detail)
    ? `${name} is not writable (${printable(detail)}). Let this user write there, or choose another directory.`
    : `The store in ${name} failed (${printable(detail)}). Check the disk and the system's log.`;
  return new HopmqError("STORE_FAILED", message, { cause });
}

/** Whether the files are at fault, as opposed to something that passes, such as a lack of memory. */
export function isDamage(error: unknown): boolean {
  return DAMAGED.test(messageOf(error));
}

export function damaged(directory: string, detail: string): HopmqError {
  return new HopmqError(
    "STORE_DAMAGED",
    `The store in ${printable(directory)} is damaged (${printable(detail)}). Its files have been kept. ` +
      "Restore the directory from a backup, or move it aside to start empty.",
  );
}

export function locked(directory: string, holder: string): HopmqError {
  return new HopmqError(
    "STORE_LOCKED",
    `The store in ${printable(directory)} is in use by ${holder}. ` +
      "Stop the node that has it open, or give each node a directory of its own.",
  );
}

export function vanished(directory: string): HopmqError {
  return new HopmqError(
    "STORE_FAILED",
    `The store that was in ${printable(directory)} is gone. Mount its disk again, or restart the node to start empty.`,
  );
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause !== undefined ? rootCause(error.cause) : error;
}
