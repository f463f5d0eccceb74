const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

const UNITS_MS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });

/** `12,345` */
export function count(number: number): string {
  return WHOLE.format(number);
}

/** `12.3K` */
export function compact(number: number): string {
  return COMPACT.format(number);
}

export function plural(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** `0.4/s`, `12.3K/s` */
export function rate(perSecond: number): string {
  return `${compact(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond))}/s`;
}

/** The two largest units, as the command gives them: `12s`, `3m20s`, `2d4h`. */
export function duration(ms: number): string {
  let restMs = ms;
  const parts = UNITS_MS.filter(([, unitMs]) => ms >= unitMs).map(([unit, unitMs]) => {
    const amount = Math.floor(restMs / unitMs);
    restMs %= unitMs;
    return amount > 0 ? `${amount}${unit}` : "";
  });
  return parts.slice(0, 2).join("") || "0s";
}

/** `512 B`, `1.5 KiB` */
export function size(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${units[power]}`;
}

export function timeOfDay(ms: number): string {
  return CLOCK.format(ms);
}

/** Puts `store-2` before `store-10`. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Control characters and the marks that reverse the direction of text are spelt out, so that a body cannot pose as another. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
