import { badArgument, isRecord } from "../client/arguments.js";
import { quote } from "../model/text.js";
import { checkFunctions, invalid } from "./checks.js";
import { withBody } from "./envelope.js";
import type { Envelope, Reader } from "./envelope.js";
import { stateless } from "./step.js";
import type { Awaitable, Given, Step } from "./step.js";

/** Passes on what `wanted` is true of, and drops the rest. */
export function filter<Body, Wanted extends Body>(
  wanted: (body: Body, envelope: Envelope<Body>) => body is Wanted,
): Step<Body, Wanted>;
export function filter<Body>(wanted: Given<Body, Awaitable<boolean>>): Step<Body, Body>;
export function filter<Body>(wanted: Given<Body, Awaitable<boolean>>): Step<Body, Body> {
  checkFunctions("filter", { "its test": wanted });
  return stateless(async (envelope) => ((await wanted(envelope.body, envelope)) ? [envelope] : []));
}

/** Replaces the body. */
export function translate<In, Out>(convert: Given<In, Awaitable<Out>>): Step<In, Out> {
  checkFunctions("translate", { "the new body": convert });
  return stateless(async (envelope) => [withBody(envelope, await convert(envelope.body, envelope))]);
}

/** Adds the fields that `lookUp` returns. */
export function enrich<Body extends object, More extends object>(
  lookUp: Given<Body, Awaitable<More>>,
): Step<Body, Omit<Body, keyof More> & More> {
  checkFunctions("enrich", { "the fields to add": lookUp });
  return translate(async (body, envelope) => ({ ...fieldsOf(body), ...(await lookUp(body, envelope)) }));
}

/** Keeps only these fields. */
export function contentFilter<Body extends object, Field extends keyof Body>(
  fields: readonly Field[],
): Step<Body, Pick<Body, Field>> {
  if (!Array.isArray(fields)) throw badArgument('contentFilter() takes a list of fields, such as ["id"].');
  return translate((body) => {
    const kept = Object.entries(fieldsOf(body)).filter(([field]) => fields.includes(field));
    return Object.fromEntries(kept) as Pick<Body, Field>;
  });
}

/** A reader for a queue of many formats. It picks one of `readers` by the message's type, or else by its content type. */
export function normalise<Body>(readers: Readonly<Record<string, Reader<Body>>>): Reader<Body> {
  if (!isRecord(readers))
    throw badArgument('normalise() takes readers by type, such as { "text/csv": read }.');
  checkFunctions("normalise", readers);
  const known = new Map(Object.entries(readers));
  return (message) => {
    const { type = "", contentType = "" } = message;
    const read = known.get(type) ?? known.get(contentType.replace(/;.*/s, "").trim().toLowerCase());
    if (read) return read(message);
    throw invalid(
      `There is no reader for the type ${quote(type)} or the content type ${quote(contentType)}.`,
    );
  };
}

function fieldsOf<Body>(body: Body): Body & object {
  if (isRecord(body)) return body;
  throw invalid("The body must be an object, with fields.");
}
