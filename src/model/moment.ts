/** Without its offset, a time would mean one thing on this machine and another on the next. */
const MOMENT = /^(\d{4})-(\d\d)-(\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$/i;

/** A date and a time with its offset, in milliseconds since 1970. Any other text gives NaN. */
export function readMoment(text: string): number {
  const [, year, month, day] = (MOMENT.exec(text) ?? []).map(Number);
  // Date.parse takes the 30th of February for a day in March.
  const exists = new Date(Date.UTC(year ?? NaN, (month ?? NaN) - 1, day)).getUTCDate() === day;
  return exists ? Date.parse(text) : NaN;
}
