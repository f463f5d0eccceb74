import { HopmqError } from "./errors.js";
import { quote } from "./text.js";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

const MS_PER: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

const BYTES_PER: Record<string, number> = {
  "": 1,
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
  kib: KiB,
  mib: MiB,
  gib: GiB,
  tib: 1024 * GiB,
};

const DURATION_PART = /(\d{1,15}(?:\.\d{1,9})?)\s?(ms|d|h|m|s)\s?/g;
const SIZE = /^(\d{1,16}(?:\.\d{1,9})?)\s?([kmgt]i?b|b|)$/i;

/** Reads `500ms`, `30s`, `10m`, `2h`, `7d` or `1h30m` as milliseconds. */
export function parseDuration(text: string): number {
  const written = text.trim();
  if (written === "0") return 0;
  let totalMs = 0;
  const rest = written.replace(DURATION_PART, (_, amount: string, unit: string) => {
    totalMs += Number(amount) * (MS_PER[unit] ?? NaN);
    return "";
  });
  if (written === "" || rest !== "" || !Number.isSafeInteger(Math.round(totalMs))) {
    throw new HopmqError(
      "BAD_ARGUMENT",
      `${quote(text)} is not a duration. Write a number with a unit, such as 500ms, 30s, 10m, 2h, 7d or 1h30m.`,
    );
  }
  return Math.round(totalMs);
}

/** Reads `512KiB`, `20MB`, `5 GiB` or a bare number as bytes. */
export function parseSize(text: string): number {
  const [, amount, unit = ""] = SIZE.exec(text.trim()) ?? [];
  const bytes = Math.round(Number(amount) * (BYTES_PER[unit.toLowerCase()] ?? NaN));
  if (!Number.isSafeInteger(bytes)) {
    throw new HopmqError(
      "BAD_ARGUMENT",
      `${quote(text)} is not a size. Write a number with a unit, such as 512KiB, 20MB or 5GiB.`,
    );
  }
  return bytes;
}

/** The two largest units: `850ms`, `12s`, `3m20s`, `2d4h`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.floor(Math.max(0, ms))}ms`;
  const parts: string[] = [];
  let leftMs = ms;
  for (const [unit, unitMs] of Object.entries(MS_PER)) {
    if (unitMs > ms || unit === "ms") continue;
    parts.push(leftMs >= unitMs ? `${Math.floor(leftMs / unitMs)}${unit}` : "");
    leftMs %= unitMs;
  }
  return parts.slice(0, 2).join("");
}

/** `512 B`, `1.5 KiB`, `200 MiB`. */
export function formatSize(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${units[power]}`;
}
