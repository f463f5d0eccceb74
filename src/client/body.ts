import { isAnyArrayBuffer } from "node:util/types";
import { messageOf } from "../model/errors.js";
import { badArgument } from "./arguments.js";

/** A body as it goes into a block. A string goes as UTF-8. */
export type Body = Uint8Array | string;

/** The body as it is, or undefined if it is a value to be sent as JSON. */
export function rawBody(body: unknown): Body | undefined {
  if (body instanceof Uint8Array || typeof body === "string") return body;
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  return isAnyArrayBuffer(body) ? new Uint8Array(body) : undefined;
}

/** Refuses the values that JSON would turn into `{}`, `null` or nothing. */
export function jsonBody(body: unknown): string {
  if (typeof body === "object" && body !== null) {
    if (body instanceof Promise) throw badArgument("The body is a promise. Await it first.");
    if (body instanceof Error && !("toJSON" in body)) {
      throw badArgument("An Error has no JSON form. Send its message, or an object made from it.");
    }
    if (Symbol.iterator in body && !Array.isArray(body) && !("toJSON" in body)) {
      throw badArgument("A Map, Set or iterator has no JSON form. Turn it into an object or an array.");
    }
  }
  if (typeof body === "number" && !Number.isFinite(body)) throw badArgument(`${body} has no JSON form.`);
  let json: string | undefined;
  try {
    json = JSON.stringify(body);
  } catch (error) {
    throw badArgument(`The body cannot be written as JSON: ${messageOf(error)}`);
  }
  if (json !== undefined) return json;
  throw badArgument(
    `A body cannot be of type ${typeof body}. Send bytes, a string, or a value that JSON can hold.`,
  );
}

/** Passes over a byte order mark, which a body that was read from a file may have. */
export function parseJsonBody(text: string): unknown {
  return JSON.parse(text.startsWith("\ufeff") ? text.slice(1) : text);
}
