/** A source of numbers in [0, 1). It is passed in, so that a simulator can supply a seeded one. */
export type Random = () => number;

export const systemRandom: Random = () => (crypto.getRandomValues(new Uint32Array(1))[0] ?? 0) / 2 ** 32;

/** Digits and lower-case letters, less those that are misread. */
const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";

const TOKEN = /^[0-9a-z]{1,32}$/;

/** Sixty random bits as text: two runs of one node will not draw the same. */
export function randomToken(random: Random): string {
  return Array.from({ length: 12 }, () => ALPHABET.charAt(random() * ALPHABET.length)).join("");
}

export function isToken(text: string): boolean {
  return TOKEN.test(text);
}
