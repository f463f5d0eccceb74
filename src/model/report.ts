import type { ReportRequest as WireReportRequest } from "../gen/hopmq/v1/bundle_pb.js";
import { demand, HopmqError } from "./errors.js";
import { MAX_ADDRESS_LENGTH, MAX_REPORTED_ID_LENGTH } from "./limits.js";
import { didYouMean, quote } from "./text.js";

const REPORT_EVENTS = ["arrived", "consumed", "expired", "dead-lettered"] as const;

/** What a sender can ask to be told of. */
export type ReportEvent = (typeof REPORT_EVENTS)[number];

/** It is in the header, so that a node can report without opening the block. */
export interface ReportRequest {
  readonly events: string[];
  readonly replyTo: string;
  readonly correlationId: string;
}

export function parseReportEvents(names: readonly string[]): ReportEvent[] {
  const stranger = names.find((name) => !REPORT_EVENTS.some((event) => event === name));
  if (stranger === undefined) return REPORT_EVENTS.filter((event) => names.includes(event));
  const remedy = didYouMean(stranger, REPORT_EVENTS) || ` Choose among ${REPORT_EVENTS.join(", ")}.`;
  throw new HopmqError("BAD_ARGUMENT", `There is no report ${quote(stranger)}.${remedy}`);
}

/** Undefined if no report is asked for. Throws if none could be sent. */
export function reportRequestOf(
  names: readonly string[],
  properties: readonly Omit<ReportRequest, "events">[],
): ReportRequest | undefined {
  if (names.length === 0) return undefined;
  const events = parseReportEvents(names);
  const { replyTo = "", correlationId = "" } = properties[0] ?? {};
  const refuse = (why: string): HopmqError => new HopmqError("BAD_ARGUMENT", why);
  if (replyTo === "")
    throw refuse("Reports go to the reply address, and there is none. Give replyTo, or --reply-to.");
  if (correlationId.length > MAX_REPORTED_ID_LENGTH)
    throw refuse(
      `With reports, a correlation id has at most ${MAX_REPORTED_ID_LENGTH} characters. Shorten it.`,
    );
  if (properties.some((each) => each.replyTo !== replyTo || each.correlationId !== correlationId))
    throw refuse(
      "With reports, the messages of a submission share one reply address and correlation id. Submit them apart.",
    );
  return { events, replyTo, correlationId };
}

/** An event that only a newer release knows is passed on, and never happens here. */
export function readReportRequest({ events, replyTo, correlationId }: WireReportRequest): ReportRequest {
  const areEvents =
    events.length <= 2 * REPORT_EVENTS.length && events.every((event) => /^[a-z-]{1,32}$/.test(event));
  const fits = replyTo.length <= MAX_ADDRESS_LENGTH && correlationId.length <= MAX_REPORTED_ID_LENGTH;
  demand(areEvents && fits, "a bundle's request for reports is malformed");
  return { events, replyTo, correlationId };
}
