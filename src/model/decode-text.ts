/** Enough of a file to tell its encoding by. */
const SAMPLE_BYTES = 1024;

/**
 * Reads a text file as an editor or a shell may have saved it: UTF-8 or UTF-16, with or without a byte order
 * mark. Bytes that fit neither become U+FFFD, since a guess at a code page could quietly change a name.
 */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

function encodingOf(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";

  // UTF-8 text has no zero bytes. UTF-16 has one in every space, digit and line end, always on the same side.
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  const zeros = (side: number): number => sample.filter((byte, at) => byte === 0 && at % 2 === side).length;
  const [even, odd] = [zeros(0), zeros(1)];
  if (Math.abs(even - odd) * 32 <= sample.length) return "utf-8";
  return odd > even ? "utf-16le" : "utf-16be";
}
