import { create } from "@bufbuild/protobuf";
import { ScheduleSchema } from "../gen/hopmq/v1/schedule_pb.js";
import { formatAddress } from "../model/address.js";
import { MAX_SCHEDULES } from "../model/limits.js";
import { withCommas } from "../model/text.js";
import { checkSchedule } from "./check-schedule.js";
import type { Located, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import { checkTimezone, DEFAULT_TIMEZONE, parseRecurrence } from "./recurrence.js";
import type { scheduleSchema } from "./schedule-schema.js";
import type { DeclaredSchedule } from "./topology.js";

type WrittenSchedule = Written<typeof scheduleSchema>;

/** `nodes` is undefined where the file may not name them all. Addresses are checked with those of the lists. */
export function resolveSchedules(
  written: readonly (readonly [Located<string>, WrittenSchedule])[],
  nodes: ReadonlyMap<string, unknown> | undefined,
  problems: Problems,
): DeclaredSchedule[] {
  const surplus = written[MAX_SCHEDULES]?.[0];
  if (surplus)
    problems.add(surplus.place, `There are over ${withCommas(MAX_SCHEDULES)} schedules.`, "Merge some.");

  return written.slice(0, MAX_SCHEDULES).flatMap(([name, settings]) => {
    const { at = [], cron, timezone, to = [] } = settings;
    for (const { value, place } of at) {
      const stranger = nodes && value.expand().find((node) => !nodes.has(node));
      if (nodes && stranger !== undefined)
        problems.addUndeclared("node", { value: stranger, place }, nodes.keys());
    }
    const hasZone = !timezone || problems.attempt(timezone, checkTimezone) !== undefined;
    const hasCron = cron && problems.attempt(cron, (pattern) => parseRecurrence(pattern, DEFAULT_TIMEZONE));
    if (!hasZone || !hasCron || to.length === 0) return [];
    const schedule = problems.attempt(name, () =>
      checkSchedule(
        create(ScheduleSchema, {
          name: name.value,
          cron: cron.value,
          timezone: timezone?.value,
          to: to.map(({ value }) => formatAddress(value)).join(),
          body: Buffer.from(settings.body?.value ?? ""),
          headers: settings.headers?.map(([key, { value }]) => ({ name: key.value, value })),
          type: settings.type?.value,
          contentType: settings.content_type?.value,
          priority: settings.priority?.value,
          ttlMs: settings.ttl && BigInt(settings.ttl.value),
          skipMissed: settings.missed?.value === "skip",
        }),
      ),
    );
    const isAt = (node: string): boolean => at.some(({ value }) => value.expand().includes(node));
    return schedule ? [{ schedule, isAt }] : [];
  });
}
