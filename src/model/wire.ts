import type { Failure, Range as WireRange } from "../gen/hopmq/v1/bundle_pb.js";
import { demand, HopmqError, toErrorCode } from "./errors.js";
import type { Range } from "./ranges.js";
import { printable } from "./text.js";

/** Half of what a number holds exactly, so that adding to one that was read is still exact. */
export const MAX_NUMBER = 2 ** 52;

const MAX_FAILURE_LENGTH = 2000;

/** Counters are 64 bits on the wire and plain numbers in here. */
export function readNumber(value: bigint): number {
  demand(value <= MAX_NUMBER, "a number is too large");
  return Number(value);
}

/** Ranges come in order, so that gathering them into a set takes no longer than reading them. */
export function readRanges(ranges: readonly WireRange[]): Range[] {
  return ranges.map(({ start, end }, index) => {
    demand(start < end && start >= (ranges[index - 1]?.end ?? 0n), "ranges are empty or out of order");
    return { start: readNumber(start), end: readNumber(end) };
  });
}

export function writeRanges(ranges: Iterable<Range>): { start: bigint; end: bigint }[] {
  return Array.from(ranges, ({ start, end }) => ({ start: BigInt(start), end: BigInt(end) }));
}

export function readFailure({ code, message }: Pick<Failure, "code" | "message">): HopmqError {
  return new HopmqError(toErrorCode(code), printable(message.slice(0, MAX_FAILURE_LENGTH)));
}

export function writeFailure({ code, message }: HopmqError): { code: string; message: string } {
  return { code, message };
}
