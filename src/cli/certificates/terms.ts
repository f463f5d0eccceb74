// What holds for certificates and tokens alike.
import { HopmqError } from "../../model/errors.js";
import { OWN_SENDERS } from "../../model/names.js";
import { formatDuration, parseDuration } from "../../model/units.js";

export function parseValidFor(text: string, mostMs: number): number {
  const ms = parseDuration(text);
  if (ms >= 1000 && ms <= mostMs) return ms;
  throw new HopmqError("BAD_ARGUMENT", `Give a --valid-for from 1s to ${formatDuration(mostMs)}.`);
}

export function demandFreeForClient(name: string): void {
  if (!OWN_SENDERS.includes(name)) return;
  throw new HopmqError("BAD_ARGUMENT", `A node's own messages have the sender ${name}. Choose another name.`);
}
