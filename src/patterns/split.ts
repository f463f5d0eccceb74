import { randomUUID } from "node:crypto";
import { badArgument } from "../client/arguments.js";
import { checkFunctions, invalid } from "./checks.js";
import { listIn, withBody, withList } from "./envelope.js";
import type { Envelope } from "./envelope.js";
import { stateless } from "./step.js";
import type { Awaitable, Given, Step } from "./step.js";

/** Which part of what a message is. `whole` is unique in the network, and `index` counts from 0. */
export type Place = readonly [whole: string, index: number, count: number];

/** A list of places, innermost first, since a part can be split again. */
const PARTS = "hopmq.parts";

/** Makes a message of each part, marked so that `aggregate` and `resequence` can put them together again. */
export function split<In, Part>(partsOf: Given<In, Awaitable<readonly Part[]>>): Step<In, Part> {
  checkFunctions("split", { "the parts": partsOf });
  return stateless(async (envelope) => {
    const parts = checkParts(await partsOf(envelope.body, envelope));
    // Not the id of the message, which may be split in several pipelines.
    const whole = randomUUID();
    const places = placesOf(envelope);
    return parts.map((part, index) => ({
      ...withList(withBody(envelope, part), PARTS, [[whole, index, parts.length], ...places]),
      id: `${envelope.id}/${index}`,
    }));
  });
}

export function checkParts<Part>(parts: readonly Part[]): readonly Part[] {
  if (Array.isArray(parts)) return parts;
  throw badArgument(`The parts of a message must be a list, not ${typeof parts}.`);
}

export function placeOf(envelope: Envelope): Place {
  const [place] = placesOf(envelope);
  if (place) return place;
  throw invalid(
    `It has no header ${PARTS}, so it is not from split(). Pass that on, or give the step a key.`,
  );
}

/** The envelope of what a part was split from. */
export function wholeOf<Body>(part: Envelope<Body>): Envelope<Body> {
  return withList(part, PARTS, placesOf(part).slice(1));
}

function placesOf(envelope: Envelope): Place[] {
  return listIn(envelope, PARTS, isPlace);
}

function isPlace(place: unknown): place is Place {
  if (!Array.isArray(place)) return false;
  const [whole, index, count] = place as unknown[];
  const isWhole = (value: unknown): value is number => Number.isSafeInteger(value);
  return typeof whole === "string" && isWhole(index) && isWhole(count) && index >= 0 && index < count;
}
