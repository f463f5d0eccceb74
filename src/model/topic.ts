import { HopmqError } from "./errors.js";
import { MAX_TOPIC_LENGTH, MAX_TOPIC_WORDS } from "./limits.js";
import { quote } from "./text.js";

/** In a pattern: exactly one word, and any number of words, none included. */
export const ONE_WORD = "*";
export const ANY_WORDS = "**";

const WORD = /^[\p{L}\p{M}\p{N}_-]+$/u;

const RULES = `Join up to ${MAX_TOPIC_WORDS} words of letters, digits, "-" and "_" with dots, in at most ${MAX_TOPIC_LENGTH} characters`;

/** Checks a topic that a person wrote, and returns it in NFC. */
export function parseTopic(text: string): string {
  const words = wordsOf(text);
  if (words?.every((word) => WORD.test(word))) return words.join(".");
  const remedy = text.includes(ONE_WORD) ? "Only a subscription may have a *" : `${RULES}, such as prices.eu`;
  throw new HopmqError("BAD_ADDRESS", `${quote(text)} is not a topic. ${remedy}.`);
}

/** Checks a pattern that a person wrote, and returns it in the one spelling that is stored and sent. */
export function parsePattern(text: string): string {
  const words = wordsOf(text);
  if (words?.every((word) => WORD.test(word) || word === ONE_WORD || word === ANY_WORDS)) {
    return words.filter((word, index) => word !== ANY_WORDS || words[index - 1] !== ANY_WORDS).join(".");
  }
  throw new HopmqError(
    "BAD_ADDRESS",
    `${quote(text)} is not a topic pattern. ${RULES}, with * for one whole word and ** for any number.`,
  );
}

/** Whether `text` is a topic exactly as it is stored and sent. */
export function isTopic(text: string): boolean {
  const words = wordsOf(text);
  return words !== undefined && words.every((word) => WORD.test(word)) && words.join(".") === text;
}

function wordsOf(text: string): string[] | undefined {
  // Composing at most quarters a text, so anything longer is not worth normalising.
  if (text.length > 4 * MAX_TOPIC_LENGTH) return undefined;
  const composed = text.normalize("NFC");
  const words = composed.split(".");
  return composed.length <= MAX_TOPIC_LENGTH && words.length <= MAX_TOPIC_WORDS ? words : undefined;
}
