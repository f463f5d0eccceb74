import { HopmqError, messageOf, systemCodeOf } from "../model/errors.js";
import type { ErrorCode } from "../model/errors.js";

const CAUSES: Record<string, string> = {
  ENOENT: "there is no such file or directory. Check the path",
  ENOTDIR: "part of the path is not a directory. Check the path",
  EISDIR: "it is a directory. Name a file",
  EEXIST: "it exists already. Choose another name",
  EACCES: "permission is denied. Check its owner and mode",
  EROFS: "the file system is read-only. Choose another place",
  ENOSPC: "the disk is full. Free some space",
};

/** A failed system call in plain words. `action` is what could not be done, such as `read "a.log"`. */
export function fileError(action: string, error: unknown, code: ErrorCode = "BAD_ARGUMENT"): HopmqError {
  if (error instanceof HopmqError) return error;
  const cause = CAUSES[systemCodeOf(error)] ?? messageOf(error);
  return new HopmqError(code, `Cannot ${action}: ${cause}.`, { cause: error });
}
