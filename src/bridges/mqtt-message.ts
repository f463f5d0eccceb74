import { isUtf8 } from "node:buffer";
import type { IPublishPacket } from "mqtt";
import type { Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";
import { MAX_TTL_MS } from "../model/limits.js";
import { quote } from "../model/text.js";
import { lifeLeftMs } from "./mapping.js";
import type { Arrival } from "./mapping.js";
import type { Headers } from "./template.js";

/** What one side has a field for, and the other only a header. */
const TOPIC = "mqtt-topic";
const RESPONSE_TOPIC = "mqtt-response-topic";
const BINARY_CORRELATION = "mqtt-correlation-base64";
const TYPE = "hopmq-type";

const MAX_TEXT_BYTES = 65_535;

/** A broker may take any of these for a malformed packet, and hang up. */
const FORBIDDEN = /[\p{Cc}\p{Noncharacter_Code_Point}]/u;

type Properties = NonNullable<IPublishPacket["properties"]>;

export function readPublish({ topic, payload, properties = {} }: IPublishPacket): Arrival {
  const { userProperties = {}, contentType, correlationData, responseTopic } = properties;
  const entries = Object.entries(userProperties)
    .filter(([name]) => name !== TYPE)
    .map(([name, value]): [string, string] => [name, textOf(value)]);
  entries.push([TOPIC, topic]);
  if (responseTopic) entries.push([RESPONSE_TOPIC, responseTopic]);
  const isText = correlationData === undefined || isUtf8(correlationData);
  if (!isText) entries.push([BINARY_CORRELATION, correlationData.toString("base64")]);
  const seconds = properties.messageExpiryInterval;
  const fields = {
    type: textOf(userProperties[TYPE] ?? ""),
    contentType,
    correlationId: isText ? correlationData?.toString() : undefined,
    ttl: seconds ? Math.min(seconds * 1000, MAX_TTL_MS) : undefined,
  };
  const body = typeof payload === "string" ? Buffer.from(payload) : payload;
  return { topic, isPublication: true, headers: Object.fromEntries(entries), fields, body };
}

export function writeProperties(message: Message, headers: Headers): Properties {
  const { [RESPONSE_TOPIC]: responseTopic, [BINARY_CORRELATION]: binary, ...others } = headers;
  const { type, contentType, correlationId } = message;
  const leftMs = lifeLeftMs(message);
  const userProperties = type ? { ...others, [TYPE]: type } : others;
  // The library takes a property that is there but undefined for a mistake.
  const properties: Properties = { userProperties };
  if (contentType) properties.contentType = checkText(contentType, "The content type");
  if (correlationId) properties.correlationData = Buffer.from(correlationId);
  else if (binary) properties.correlationData = Buffer.from(binary, "base64");
  if (responseTopic) properties.responseTopic = checkTopic(responseTopic);
  if (leftMs) properties.messageExpiryInterval = Math.ceil(leftMs / 1000);
  for (const name in userProperties)
    if (FORBIDDEN.test(name + userProperties[name])) throw forbidden(`The header ${quote(name)}`);
  return properties;
}

export function checkTopic(topic: string): string {
  if (/[+#]/.test(topic) || Buffer.byteLength(topic) > MAX_TEXT_BYTES)
    throw new HopmqError("BAD_ADDRESS", `${quote(topic)} is not an MQTT topic. Leave out any + and #.`);
  return checkText(topic, "The topic");
}

export function checkFilter(filter: string): void {
  const levels = filter.split("/");
  const isValid = (level: string, at: number): boolean =>
    !/[+#]/.test(level) || level === "+" || (level === "#" && at === levels.length - 1);
  if (filter !== "" && levels.every(isValid) && !FORBIDDEN.test(filter)) return;
  throw new HopmqError(
    "BAD_ARGUMENT",
    `${quote(filter)} is not an MQTT filter. Write levels with / between them, + for any one, and # for all the rest.`,
  );
}

export function matches(filter: string, topic: string): boolean {
  const [wanted, levels] = [filter.replace(/^\$share\/[^/]*\//, "").split("/"), topic.split("/")];
  const isOpenEnded = wanted.at(-1) === "#";
  const fixed = isOpenEnded ? wanted.slice(0, -1) : wanted;
  if (isOpenEnded ? levels.length < fixed.length : levels.length !== fixed.length) return false;
  return fixed.every((level, at) => level === "+" || level === levels[at]);
}

/** A user property may be given several times. */
function textOf(value: string | string[]): string {
  return typeof value === "string" ? value : value.join(", ");
}

function checkText(text: string, what: string): string {
  if (FORBIDDEN.test(text)) throw forbidden(what);
  return text;
}

function forbidden(what: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", `${what} has a control character, which MQTT does not allow.`);
}
