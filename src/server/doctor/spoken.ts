// Figures as one would say them on the phone.
import type { Endpoint } from "../../model/endpoint.js";
import { plural } from "../../model/text.js";

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

/** Rounded to the largest unit that it has two of. */
export function spokenDuration(ms: number): string {
  if (ms < 1) return "under a millisecond";
  const [unit, unitMs] = UNITS.find(([, length]) => ms >= 2 * length) ?? ["millisecond", 1];
  return plural(Math.round(ms / unitMs), unit);
}

export function spokenDate(wallMs: number): string {
  return new Date(wallMs).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });
}

export function spokenTime(wallMs: number): string {
  return `${new Date(wallMs).toISOString().slice(-13, -8)} UTC on ${spokenDate(wallMs)}`;
}

export function spokenEndpoint({ host, port }: Endpoint): string {
  const where = host === "0.0.0.0" || host === "::" ? "every address" : host;
  return `${port === 0 ? "a free port" : `port ${port}`} of ${where}`;
}
