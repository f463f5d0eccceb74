import { create, toBinary } from "@bufbuild/protobuf";
import { PropertiesSchema } from "../gen/hopmq/v1/bundle_pb.js";
import type { Properties } from "../gen/hopmq/v1/bundle_pb.js";
import { ScheduleSchema } from "../gen/hopmq/v1/schedule_pb.js";
import type { Schedule } from "../gen/hopmq/v1/schedule_pb.js";
import { formatAddress, parseAddress } from "../model/address.js";
import { checkProperties } from "../model/block.js";
import { HopmqError } from "../model/errors.js";
import { MAX_PRIORITY, MAX_SCHEDULE_BYTES, MAX_TTL_MS } from "../model/limits.js";
import { parseName } from "../model/names.js";
import { formatDuration, formatSize } from "../model/units.js";
import { DEFAULT_TIMEZONE, parseRecurrence } from "./recurrence.js";

/** Returns the schedule with its defaults filled in, or throws. The file and an operator are held to the same. */
export function checkSchedule(written: Schedule): Schedule {
  const bytes = toBinary(ScheduleSchema, written).length;
  if (bytes > MAX_SCHEDULE_BYTES) {
    const sizes = `${formatSize(bytes)} with its body, and at most ${formatSize(MAX_SCHEDULE_BYTES)} are allowed`;
    throw new HopmqError("TOO_LARGE", `A schedule takes ${sizes}. Shorten it.`);
  }
  const { priority = 0, ttlMs = 1n } = written;
  if (priority > MAX_PRIORITY)
    throw new HopmqError("BAD_ARGUMENT", `A priority is from 0 to ${MAX_PRIORITY}.`);
  if (ttlMs < 1 || ttlMs > MAX_TTL_MS)
    throw new HopmqError("BAD_ARGUMENT", `A time to live is from 1ms to ${formatDuration(MAX_TTL_MS)}.`);
  const schedule = {
    ...written,
    name: parseName(written.name, "schedule"),
    timezone: written.timezone || DEFAULT_TIMEZONE,
    to: formatAddress(parseAddress(written.to)),
  };
  parseRecurrence(schedule.cron, schedule.timezone);
  checkProperties(propertiesOf(schedule, 0));
  return schedule;
}

/** Those of the message for one due time. */
export function propertiesOf({ name, headers, type, contentType }: Schedule, dueMs: number): Properties {
  const own = [
    { name: "hopmq-schedule", value: name },
    { name: "hopmq-due", value: new Date(dueMs).toISOString() },
  ];
  const others = headers.filter((header) => own.every((each) => each.name !== header.name));
  return create(PropertiesSchema, { headers: [...others, ...own], type, contentType });
}
