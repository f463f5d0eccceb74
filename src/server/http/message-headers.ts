// A message's options and fields, as HTTP headers.
import type { IncomingMessage } from "node:http";
import { badArgument } from "../../client/arguments.js";
import type { SendOptions } from "../../client/label.js";
import type { RequestOptions } from "../../client/requester.js";
import { HEADER_LIST, headerNameOf, ONE_HEADER, TRACING } from "../../model/http-headers.js";
import type { ReportEvent } from "../../model/report.js";
import { didYouMean, quote } from "../../model/text.js";
import { asTyped, percentDecoded } from "./header-text.js";

const SHARED_OPTIONS = ["priority", "type", "orderKey"] as const;
export const REQUEST_OPTIONS = [...SHARED_OPTIONS, "timeout"] as const;
export const SEND_OPTIONS = [
  ...SHARED_OPTIONS,
  "idempotencyKey",
  "correlationId",
  "replyTo",
  "ttl",
  "delay",
  "deliverAt",
  "report",
] as const;

export type Option = (typeof SEND_OPTIONS | typeof REQUEST_OPTIONS)[number];

/** Gives what reads these options. It refuses any other `Hopmq-` header: to ignore one would break a promise. */
export function optionReader(
  known: readonly Option[],
): (request: IncomingMessage) => SendOptions & RequestOptions {
  const optionOf = new Map(known.map((option) => [headerNameOf(option).toLowerCase(), option]));
  if (known.includes("idempotencyKey")) optionOf.set("idempotency-key", "idempotencyKey");

  return ({ rawHeaders, headers: { "content-type": contentType } }) => {
    const options: Partial<Record<Option, string>> = {};
    const headers = new Map<string, string>();
    // To HTTP, a repeated header is a list.
    const add = (name: string, value: string): void =>
      void headers.set(name, headers.has(name) ? `${headers.get(name)},${value}` : value);
    for (let index = 0; index < rawHeaders.length; index += 2) {
      const [name, value] = [rawHeaders[index]?.toLowerCase() ?? "", asTyped(rawHeaders[index + 1] ?? "")];
      const option = optionOf.get(name);
      if (option && option in options)
        throw badArgument(`${headerNameOf(option)} is given twice. Give it once.`);
      if (option) options[option] = percentDecoded(value);
      else if (TRACING.has(name)) add(name, value);
      else if (name.startsWith("ce-")) add(name, decodedIfEncoded(value));
      else if (name.startsWith(ONE_HEADER)) add(name.slice(ONE_HEADER.length), percentDecoded(value));
      else if (name === HEADER_LIST) for (const pair of readList(value)) add(...pair);
      else if (name.startsWith("hopmq-") || name === "idempotency-key") throw unknownHeader(name, known);
    }
    const { priority, report, ...texts } = options;
    return {
      type: headers.get("ce-type"),
      ...texts,
      contentType: contentType && asTyped(contentType),
      headers: Object.fromEntries(headers),
      priority: priority === undefined ? undefined : readPriority(priority),
      report: report?.split(",").map((event) => event.trim() as ReportEvent),
    };
  };
}

function readList(list: string): [name: string, value: string][] {
  const pairs = list.split(",").filter((pair) => pair.trim() !== "");
  return pairs.map((pair) => {
    const at = pair.indexOf("=");
    if (at === -1)
      throw badArgument(
        `Hopmq-Headers has ${quote(pair)}. Write name=value, with %2C for a comma in either.`,
      );
    return [percentDecoded(pair.slice(0, at).trim()), percentDecoded(pair.slice(at + 1).trim())];
  });
}

function readPriority(text: string): number {
  if (/^\d$/.test(text)) return Number(text);
  throw badArgument(`Hopmq-Priority must be from 0 to 9, not ${quote(text)}.`);
}

/** CloudEvents asks for percent-encoding, and some of its SDKs send a percent sign as it is. */
function decodedIfEncoded(value: string): string {
  try {
    return decodeURIComponent(value);
  } catch {
    return value;
  }
}

function unknownHeader(name: string, known: readonly Option[]): Error {
  const names = known.map((option) => headerNameOf(option).toLowerCase());
  const remedy =
    didYouMean(name, names) || ` It takes ${names.join(", ")}, and ${ONE_HEADER}NAME for your own.`;
  return badArgument(`This call has no header ${quote(name)}.${remedy}`);
}
