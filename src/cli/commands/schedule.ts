import { ScheduleService } from "../../gen/hopmq/v1/schedule_pb.js";
import type { ScheduleStatus } from "../../gen/hopmq/v1/schedule_pb.js";
import { formatAddress, parseAddress } from "../../model/address.js";
import { demand } from "../../model/errors.js";
import type { HopmqError } from "../../model/errors.js";
import { parseName } from "../../model/names.js";
import { readFailure } from "../../model/wire.js";
import { askNode } from "../ask-node.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface AddOptions extends GlobalOptions {
  readonly cron: string;
  readonly timezone?: string;
  readonly missed?: "latest" | "skip";
  readonly header?: Record<string, string>;
  readonly type?: string;
  readonly contentType?: string;
  readonly priority?: number;
  readonly ttl?: number;
}

interface Row {
  readonly name: string;
  readonly cron: string;
  readonly timezone: string;
  readonly to: string;
  readonly body: string;
  readonly missed: "latest" | "skip";
  readonly source: "topology" | "durable";
  readonly nextAt: string | null;
  readonly lastAt: string | null;
  readonly refusal: HopmqError | null;
}

export async function add(
  name: string,
  to: string,
  body: string | undefined,
  options: AddOptions,
): Promise<void> {
  const { cron, timezone, missed, header = {}, type, contentType, priority, ttl } = options;
  const schedule = {
    name: parseName(name, "schedule"),
    cron,
    timezone,
    to: formatAddress(parseAddress(to)),
    body: Buffer.from(body ?? ""),
    headers: Object.entries(header).map(([key, value]) => ({ name: key, value })),
    type,
    contentType,
    priority,
    ttlMs: ttl === undefined ? undefined : BigInt(ttl),
    skipMissed: missed === "skip",
  };
  const { status, replaced } = await askNode(options, ScheduleService.method.addSchedule, { schedule });
  const row = rowOf(status);
  const text = `${replaced ? "Replaced" : "Added"} the schedule ${row.name}. It is next due at ${shown(row.nextAt)}.`;
  await printResult(options, { ...row, replaced }, text);
}

export async function remove(written: string, options: GlobalOptions): Promise<void> {
  const name = parseName(written, "schedule");
  await askNode(options, ScheduleService.method.removeSchedule, { name });
  await printResult(options, { name }, `Removed the schedule ${name}.`);
}

export async function list(options: GlobalOptions): Promise<void> {
  const rows = (await askNode(options, ScheduleService.method.listSchedules, {})).schedules.map(rowOf);
  const table = formatTable(rows, [
    { title: "NAME", text: ({ name }) => name },
    { title: "CRON", text: ({ cron }) => cron },
    { title: "TIMEZONE", text: ({ timezone }) => timezone },
    { title: "TO", text: ({ to }) => to },
    { title: "SOURCE", text: ({ source }) => source },
    { title: "LAST", text: ({ lastAt }) => shown(lastAt) },
    {
      title: "NEXT",
      text: ({ nextAt, refusal }) => shown(nextAt) + (refusal ? ` (refused: ${refusal.code})` : ""),
      style: ({ refusal }) => (refusal ? "yellow" : undefined),
    },
  ]);
  await printResult(options, rows, rows.length > 0 ? table : "This node has no schedules.");
}

function rowOf(status: ScheduleStatus | undefined): Row {
  demand(status?.schedule !== undefined, "an answer lacks its schedule");
  const { name, cron, timezone, to, body, skipMissed } = status.schedule;
  const moment = (ms: bigint | undefined): string | null =>
    ms === undefined ? null : new Date(Number(ms)).toISOString();
  return {
    name,
    cron,
    timezone,
    to,
    body: Buffer.from(body).toString(),
    missed: skipMissed ? "skip" : "latest",
    source: status.declared ? "topology" : "durable",
    nextAt: moment(status.nextMs),
    lastAt: moment(status.lastMs),
    refusal: status.refusal ? readFailure(status.refusal) : null,
  };
}

function shown(moment: string | null): string {
  return moment?.replace(".000Z", "Z") ?? "-";
}
