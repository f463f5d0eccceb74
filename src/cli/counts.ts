import { withCommas } from "../model/text.js";

/** Messages, by the reason that they were removed. */
export function readCounts(counts: Record<string, bigint>): Record<string, number> {
  return Object.fromEntries(Object.entries(counts).map(([reason, count]) => [reason, Number(count)]));
}

export function formatCounts(counts: Record<string, number>): string {
  return (
    Object.entries(counts)
      .map(([reason, count]) => `${withCommas(count)} ${reason}`)
      .join(", ") || "none"
  );
}
