import { create } from "@bufbuild/protobuf";
import { PropertiesSchema } from "../gen/hopmq/v1/bundle_pb.js";
import type { Properties } from "../gen/hopmq/v1/bundle_pb.js";
import { checkProperties } from "../model/block.js";
import { reportRequestOf } from "../model/report.js";
import type { ReportEvent, ReportRequest } from "../model/report.js";
import { quote } from "../model/text.js";
import { badArgument, checkText, isRecord } from "./arguments.js";

export interface SendOptions {
  readonly headers?: Readonly<Record<string, string>>;
  /** From 0 to 9, and the higher goes first. The default is that of the topic, or else 4. */
  readonly priority?: number;
  /** What the message means to the application, such as "order.paid". */
  readonly type?: string;
  /** The media type of the body. For a value sent as JSON the default is "application/json". */
  readonly contentType?: string;
  /** Ties an answer to its question. */
  readonly correlationId?: string;
  /** The address that answers should go to. */
  readonly replyTo?: string;
  /** Messages with the same key are consumed in order, and go to the same provider of a service. */
  readonly orderKey?: string;
  /** The node stores one message with this key for each address, and answers later ones as duplicates of it. */
  readonly idempotencyKey?: string;
  /** Unless a consumer has it by then, the message is dropped after this long: "1h", or milliseconds. */
  readonly ttl?: string | number;
  /** The message travels at once, and no consumer gets it for this long: "10m", or milliseconds. */
  readonly delay?: string | number;
  /** In place of `delay`, by this machine's clock: a Date, "2030-01-31T09:00Z", or milliseconds since 1970. */
  readonly deliverAt?: Date | string | number;
  /** Each of these events sends a report to `replyTo`. */
  readonly report?: readonly ReportEvent[];
}

/** The options of a send with its times worked out, and what only the library's own requests and replies say. */
export interface Instructions extends Omit<SendOptions, "ttl" | "delay" | "deliverAt"> {
  /** By the client's clock. */
  readonly expiresAt?: number | undefined;
  readonly dueAt?: number | undefined;
  readonly request?: boolean;
  readonly error?: string;
  readonly copies?: number;
  readonly responder?: string;
}

export const SEND_OPTIONS = [
  "headers",
  "priority",
  "type",
  "contentType",
  "correlationId",
  "replyTo",
  "orderKey",
  "idempotencyKey",
  "ttl",
  "delay",
  "deliverAt",
  "report",
];

/** A message's properties, checked and measured. A run of messages with equal options shares one. */
export interface Label {
  readonly properties: Properties;
  /** At least their size when encoded. */
  readonly bytes: number;
}

/** Even empty properties take a tag and a length, where the other messages of a block have some. */
export const BLANK_LABEL: Label = { properties: create(PropertiesSchema), bytes: 2 };

/** What is left of bytes that were not UTF-8, or cannot become it. Keys that differ only there would count as one. */
const LOST_CHARACTER = /[\p{Surrogate}\ufffd]/u;

/** Returns `previous` itself, and allocates nothing, if it says the same. */
export function labelFor(options: Instructions, defaultContentType: string, previous: Label): Label {
  if (says(previous, options, defaultContentType)) return previous;
  if (says(BLANK_LABEL, options, defaultContentType)) return BLANK_LABEL;
  const {
    headers = {},
    type = "",
    contentType = defaultContentType,
    correlationId = "",
    replyTo = "",
    orderKey = "",
    idempotencyKey,
    error,
    copies,
    responder,
  } = options;
  if (!isRecord(headers)) throw badArgument('headers must be a plain object, such as { region: "eu" }.');
  // It would protect nothing, and is most likely a variable that was not set.
  if (idempotencyKey === "") throw badArgument("An idempotency key cannot be empty.");
  if (LOST_CHARACTER.test(idempotencyKey ?? ""))
    throw badArgument("An idempotency key must be text. Write binary data as hex, and other text as UTF-8.");
  const properties = create(PropertiesSchema, {
    headers: Object.entries(headers).map(([name, value]) => ({
      name,
      value: typeof value === "string" ? value : checkText(value, `The header ${quote(name)}`),
    })),
    type: checkText(type, "type"),
    contentType: checkText(contentType, "contentType"),
    correlationId: checkText(correlationId, "correlationId"),
    replyTo: checkText(replyTo, "replyTo"),
    orderKey: checkText(orderKey, "orderKey"),
    idempotencyKey: checkText(idempotencyKey ?? "", "idempotencyKey"),
    error,
    copies,
    responder,
  });
  return { properties, bytes: checkProperties(properties) };
}

/** Undefined if the list is empty. */
export function checkReport(events: unknown, { properties }: Label): ReportRequest | undefined {
  if (!Array.isArray(events)) throw badArgument('report must be a list, such as ["arrived", "consumed"].');
  return reportRequestOf(
    events.map((event) => checkText(event, "An event to report")),
    [properties],
  );
}

function says({ properties }: Label, options: Instructions, defaultContentType: string): boolean {
  const { headers, type = "", contentType = defaultContentType, correlationId = "", replyTo = "" } = options;
  if (type !== properties.type || contentType !== properties.contentType) return false;
  if (correlationId !== properties.correlationId || replyTo !== properties.replyTo) return false;
  const { orderKey = "", error = "", copies = 0, responder = "" } = options;
  if (responder !== properties.responder) return false;
  if (orderKey !== properties.orderKey || error !== properties.error || copies !== properties.copies)
    return false;
  if (options.idempotencyKey !== (properties.idempotencyKey || undefined)) return false;
  if (headers !== undefined && !isRecord(headers)) return false;
  let count = 0;
  for (const name in headers) {
    const header = properties.headers[count++];
    if (header?.name !== name || header.value !== headers[name]) return false;
  }
  return count === properties.headers.length;
}
