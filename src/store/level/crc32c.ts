const POLYNOMIAL = 0x82f63b78;

/** Eight tables of 256, to take eight bytes a step. */
const TABLE = new Int32Array(8 * 256);

const at = (index: number): number => TABLE[index] ?? 0;

for (let index = 0; index < TABLE.length; index++) {
  let crc = index < 256 ? index : at(index - 256);
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? POLYNOMIAL : 0);
  TABLE[index] = crc;
}

/** The checksum that LevelDB writes. zlib has only the other CRC-32. */
export function crc32c(bytes: Uint8Array): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let crc = -1;
  let next = 0;
  for (; next + 8 <= bytes.length; next += 8) {
    crc = spread(crc ^ view.getInt32(next, true), 4 * 256) ^ spread(view.getInt32(next + 4, true), 0);
  }
  for (; next < bytes.length; next++) crc = (crc >>> 8) ^ at((crc ^ view.getUint8(next)) & 0xff);
  return ~crc >>> 0;
}

function spread(word: number, base: number): number {
  return (
    at(base + 768 + (word & 0xff)) ^
    at(base + 512 + ((word >>> 8) & 0xff)) ^
    at(base + 256 + ((word >>> 16) & 0xff)) ^
    at(base + (word >>> 24))
  );
}
