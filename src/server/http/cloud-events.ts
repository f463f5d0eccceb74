// CloudEvents 1.0. In either mode, an event's data is the body of its message and each attribute is a header `ce-NAME`.
import { isUtf8 } from "node:buffer";
import { badArgument } from "../../client/arguments.js";
import type { SendOptions } from "../../client/label.js";
import type { Message } from "../../client/message.js";
import { quote } from "../../model/text.js";
import { fromBase64, jsonTextOf, membersOf } from "./json-text.js";

export const STRUCTURED = "application/cloudevents+json";

const PREFIX = "ce-";
const ATTRIBUTE = /^[a-z0-9]+$/;
const REQUIRED = ["specversion", "id", "source", "type"];

/** Whether a body of this type is a whole event, attributes and all. */
export function isStructured(contentType = ""): boolean {
  const mediaType = mediaTypeOf(contentType);
  if (mediaType === STRUCTURED) return true;
  if (!mediaType.startsWith("application/cloudevents")) return false;
  throw badArgument(
    `Events of the type ${quote(mediaType)} are not taken. Send each by itself, as ${STRUCTURED}.`,
  );
}

/** Refuses headers that say that they are an event's, and lack what every event has. */
export function checkAttributes(headers: SendOptions["headers"] = {}): void {
  if (!(`${PREFIX}specversion` in headers)) return;
  const missing = REQUIRED.filter((name) => !headers[PREFIX + name]);
  if (missing.length > 0)
    throw badArgument(`The CloudEvent lacks ${missing.join(" and ")}, which every event has.`);
}

export function readEvent<Options extends SendOptions>(
  whole: Buffer,
  options: Options,
): { body: Buffer | string; options: Options } {
  const members = new Map(
    [...membersOf(jsonTextOf(whole), "A CloudEvent")].filter(([, text]) => text !== "null"),
  );
  const { data, data_base64: base64, datacontenttype, ...attributes } = Object.fromEntries(members);
  const headers: Record<string, string> = { ...options.headers, [`${PREFIX}specversion`]: "" };
  for (const [name, text] of Object.entries(attributes)) {
    if (!ATTRIBUTE.test(name) || /^[[{]/.test(text)) {
      const remedy = "Its name has only a to z and 0 to 9, and its value is a string, a number or a boolean.";
      throw badArgument(`${quote(name)} cannot be an attribute of a CloudEvent. ${remedy}`);
    }
    headers[PREFIX + name] = unquoted(text);
  }
  if (data !== undefined && base64 !== undefined)
    throw badArgument("A CloudEvent has data or data_base64, not both.");
  const contentType = datacontenttype === undefined ? data && "application/json" : unquoted(datacontenttype);
  const body =
    base64 === undefined ? bodyOf(data, contentType) : fromBase64(JSON.parse(base64), "data_base64");
  return {
    body,
    options: { ...options, headers, contentType, type: options.type ?? headers[`${PREFIX}type`] },
  };
}

/** A message that was not sent as an event is given the attributes that one needs. */
export function writeEvent({ id, origin, type, createdAt, headers, contentType, body }: Message): string {
  const own = Object.entries(headers)
    .filter(
      ([name]) => name.startsWith(PREFIX) && ATTRIBUTE.test(name.slice(PREFIX.length)) && name !== "ce-data",
    )
    .map(([name, value]) => [name.slice(PREFIX.length), value]);
  const made = `${PREFIX}specversion` in headers ? {} : { time: createdAt.toISOString() };
  const event = JSON.stringify({
    specversion: "1.0",
    id,
    source: `/hopmq/${encodeURIComponent(origin)}`,
    type: type ?? "hopmq.message",
    ...made,
    ...Object.fromEntries(own),
    datacontenttype: contentType,
  });
  return body.length === 0 ? event : `${event.slice(0, -1)},${dataOf(body, contentType)}}`;
}

/** `data` is JSON text. Unless the event says that it is JSON, a string stands for its characters. */
function bodyOf(data: string | undefined, contentType: string | undefined): string {
  if (data === undefined) return "";
  return isJson(contentType) ? data : unquoted(data);
}

function dataOf(body: Buffer, contentType: string | undefined): string {
  if (isJson(contentType) && isValidJson(body)) return `"data":${jsonTextOf(body)}`;
  const isText = /^text\/|[/+]xml$/.test(mediaTypeOf(contentType)) && isUtf8(body);
  return isText ? `"data":${JSON.stringify(body.toString())}` : `"data_base64":"${body.toString("base64")}"`;
}

function isValidJson(body: Buffer): boolean {
  try {
    return jsonTextOf(body) !== "";
  } catch {
    return false;
  }
}

function isJson(contentType: string | undefined): boolean {
  return /[/+]json$/.test(mediaTypeOf(contentType));
}

function mediaTypeOf(contentType = ""): string {
  return contentType.split(";", 1).join("").trim().toLowerCase();
}

function unquoted(json: string): string {
  return json.startsWith('"') ? (JSON.parse(json) as string) : json;
}
