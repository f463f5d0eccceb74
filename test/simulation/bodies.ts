import { Dice } from "./dice.js";

const NOISE = (() => {
  const dice = new Dice("bodies");
  return Buffer.from(Uint8Array.from({ length: 65_521 }, () => dice.between(0, 255)));
})();

/** A body this long begins with its message's serial. */
export const SERIAL_BYTES = 4;

/** The body of a message follows from its serial and size, so none has to be kept. Every third compresses well. */
export function bodyOf(serial: number, bytes: number): Buffer {
  const start = (serial * 7919) % 4096;
  const body = Buffer.alloc(bytes, NOISE.subarray(start, serial % 3 === 0 ? start + 61 : undefined));
  if (bytes >= SERIAL_BYTES) body.writeUInt32BE(serial);
  return body;
}

/** A body that a filter can look into. */
export function jsonOf(size: number, bytes: number): Buffer {
  return Buffer.from(JSON.stringify({ size }).padEnd(bytes));
}

/** A message whose body does not hold its serial carries it as its correlation id. */
export function serialOf(body: Uint8Array, correlationId: string | undefined): number {
  // A request has a random id, which is longer, but may also be all digits.
  if (/^\d{1,10}$/.test(correlationId ?? "")) return Number(correlationId);
  return Buffer.concat([body], SERIAL_BYTES).readUInt32BE();
}
