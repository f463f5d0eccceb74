import { isUtf8 } from "node:buffer";
import { create, fromJson } from "@bufbuild/protobuf";
import type { JsonValue } from "@bufbuild/protobuf";
import * as z from "zod";
import {
  BundleHeaderSchema,
  FailureSchema,
  LegSchema,
  PropertiesSchema,
} from "../../gen/hopmq/v1/bundle_pb.js";
import type { BundleHeader, Failure, Leg, Properties } from "../../gen/hopmq/v1/bundle_pb.js";
import { checkProperties } from "../../model/block.js";
import { readHeader } from "../../model/bundle.js";
import { HopmqError, messageOf } from "../../model/errors.js";
import {
  DEFAULT_PRIORITY,
  MAX_ATTEMPTS,
  MAX_DELAY_MS,
  MAX_PRIORITY,
  MAX_REASON_LENGTH,
  MAX_TTL_MS,
} from "../../model/limits.js";
import { readMoment } from "../../model/moment.js";
import { isName } from "../../model/names.js";
import type { Range } from "../../model/ranges.js";
import { reportRequestOf } from "../../model/report.js";
import { didYouMean, quote } from "../../model/text.js";

/** One line of an export. */
export interface Archived {
  /** All but what describes a block. */
  readonly header: BundleHeader;
  readonly attempt: number;
  readonly deadLetter: Failure | undefined;
  readonly properties: Properties;
  readonly body: Uint8Array;
  /** Where in the file a large body is. `body` is then empty. */
  readonly large: Range | undefined;
}

/** What a line is given in the place of a field that it leaves out. */
export interface Defaults {
  readonly node: string;
  readonly queue: string;
  readonly id: string;
  readonly nowMs: number;
}

const ID = /^(.+)\.([0-9a-z]+)\.(\d{1,15})$/;

const name = z.string().refine(isName, "expected a name");
const MOMENT_HINT = "expected a time with its offset, such as 2030-01-31T12:00:00Z";
const moment = z.string(MOMENT_HINT).transform(readMoment).refine(Number.isFinite, MOMENT_HINT);

const lineSchema = z
  .strictObject({
    id: z.string().regex(ID, "expected an id such as mq1.4f9k2m7x0qzc.17, or none"),
    sender: name,
    address: z.string(),
    path: z.array(name).min(1),
    createdAt: moment,
    priority: z.int().min(0).max(MAX_PRIORITY),
    attempt: z.int().min(0).max(MAX_ATTEMPTS),
    // A record would drop a header that is called __proto__.
    headers: z.custom<Record<string, string>>(isTextRecord, "expected an object whose values are strings"),
    topic: z.string(),
    type: z.string(),
    contentType: z.string(),
    correlationId: z.string(),
    replyTo: z.string(),
    orderKey: z.string(),
    idempotencyKey: z.string(),
    error: z.string(),
    ttlMs: z.number().min(0).max(MAX_TTL_MS),
    expiresAt: moment,
    delayMs: z.number().min(0).max(MAX_DELAY_MS),
    report: z.array(z.string()),
    deliverAt: moment,
    reason: z.string().regex(/^[A-Z_]{1,32}$/, "expected an error code"),
    reasonText: z.string().max(2 * MAX_REASON_LENGTH),
    intendedQueue: z.string().regex(/^[^@]+@[^@]+$/, "expected QUEUE@NODE"),
    way: z.strictObject({
      leg: z.custom<JsonValue>(),
      topics: z.array(z.string()),
      relay: z.strictObject({ run: z.string(), after: z.int().min(0) }).optional(),
    }),
    body: z.string(),
    bodyBase64: z.string().refine(isBase64, "expected base64"),
    // `withoutLargeBodies` writes this one.
    large: z.strictObject({ start: z.int().min(0), end: z.int().min(0) }),
    // These follow from the others.
    size: z.unknown(),
    origin: z.unknown(),
    redelivered: z.unknown(),
    queue: z.unknown(),
  })
  .partial();

type Line = z.infer<typeof lineSchema>;

/** Throws what is wrong with the line. */
export function readLine(bytes: Buffer, defaults: Defaults): Archived {
  const line = parseLine(bytes);
  const { body, bodyBase64, large, headers = {}, attempt = 0, reason, reasonText } = line;
  if ([body, bodyBase64, large].filter((each) => each !== undefined).length !== 1)
    throw mistake("It needs one of body and bodyBase64.");
  const { type, contentType, correlationId, replyTo, orderKey, idempotencyKey, error } = line;
  const properties = create(PropertiesSchema, {
    type,
    contentType,
    correlationId,
    replyTo,
    orderKey,
    idempotencyKey,
    error,
    headers: Object.entries(headers).map(([key, value]) => ({ name: key, value })),
  });
  checkProperties(properties);
  return {
    header: headerOf(line, defaults),
    attempt,
    deadLetter:
      reason === undefined ? undefined : create(FailureSchema, { code: reason, message: reasonText }),
    properties,
    body: body === undefined ? Buffer.from(bodyBase64 ?? "", "base64") : Buffer.from(body),
    large,
  };
}

function parseLine(bytes: Buffer): Line {
  if (!isUtf8(bytes)) throw mistake("It is not UTF-8. Save the file as UTF-8.");
  let json: unknown;
  try {
    // Files that have been joined have a byte order mark in their middle. Some tools write null for what is not set.
    json = JSON.parse(bytes.toString().replace(/^\ufeff/, ""));
  } catch (error) {
    throw mistake(
      `It is not JSON (${messageOf(error)}). Write one whole object on each line, as jq -c does.`,
    );
  }
  if (!isObject(json)) throw mistake("It is not an object. Write one on each line, as jq -c '.[]' does.");
  const parsed = lineSchema.safeParse(
    Object.fromEntries(Object.entries(json).filter(([, value]) => value !== null)),
  );
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  if (issue?.code !== "unrecognized_keys")
    throw mistake(`Its ${issue?.path.join(".")} is wrong: ${issue?.message.replace("Invalid input: ", "")}.`);
  const [key = ""] = issue.keys;
  const remedy = didYouMean(key, Object.keys(lineSchema.shape));
  throw mistake(
    `A message has no field ${quote(key)}.${remedy || " If a later release wrote it, upgrade hopmq."}`,
  );
}

function headerOf(line: Line, { node, queue, id, nowMs }: Defaults): BundleHeader {
  const [, origin = "", run, counter = ""] = ID.exec(line.id ?? id) ?? [];
  const { path = [node], way, topic, createdAt, replyTo = "", correlationId = "" } = line;
  const header = create(BundleHeaderSchema, {
    origin,
    run,
    firstId: BigInt(counter),
    count: 1,
    blockBytes: 1,
    createdAtMs: BigInt(Math.max(0, createdAt ?? nowMs)),
    sender: line.sender ?? "import",
    address: line.address ?? `${queue}@${node}`,
    priority: line.priority ?? DEFAULT_PRIORITY,
    path: path.slice(way?.relay?.after),
    relay: way?.relay && { run: way.relay.run, path: path.slice(0, way.relay.after) },
    legs: legsOf(line),
    topics: way?.topics ?? (topic === undefined ? [] : [topic]),
    ttlMs: timeLeft(line.ttlMs, line.expiresAt, nowMs),
    report: reportRequestOf(line.report ?? [], [{ replyTo, correlationId }]),
    delayMs: timeLeft(line.delayMs, line.deliverAt, nowMs),
  });
  try {
    readHeader(header);
  } catch (error) {
    throw mistake(messageOf(error).replace(/^.*?a bundle's/, "Its"));
  }
  return header;
}

/** An export says what was left. What `receive` and `peek` print has only the time of day. */
function timeLeft(leftMs: number | undefined, atMs: number | undefined, nowMs: number): bigint | undefined {
  const ms = leftMs ?? (atMs === undefined ? undefined : atMs - nowMs);
  return ms === undefined ? undefined : BigInt(Math.min(Math.max(0, Math.floor(ms)), MAX_DELAY_MS));
}

function legsOf({ way, intendedQueue }: Line): Leg[] {
  if (way) return [fromJson(LegSchema, way.leg)];
  const [queue, node] = intendedQueue?.split("@") ?? [];
  return queue === undefined ? [] : [create(LegSchema, { node, queue, first: 1n })];
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isTextRecord(value: unknown): boolean {
  return isObject(value) && Object.values(value).every((each) => typeof each === "string");
}

/** Decoding alone would pass over whatever does not belong. */
function isBase64(text: string): boolean {
  return Buffer.from(text, "base64").toString("base64") === text.padEnd(4 * Math.ceil(text.length / 4), "=");
}

function mistake(what: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", what);
}
