import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import {
  CounterSchema,
  DamageRecordSchema,
  DirectoryRecordSchema,
  FlowRecordSchema,
  HistoryRecordSchema,
  HomesRecordSchema,
  HoldRecordSchema,
  KeysRecordSchema,
  LaneRecordSchema,
  LineageRecordSchema,
  LinkPauseRecordSchema,
  LogbookRecordSchema,
  OwedReportsRecordSchema,
  OwnFlowRecordSchema,
  PreparedSerialsSchema,
  QueueRecordSchema,
  RevocationsRecordSchema,
  ScheduleRecordSchema,
  SecretRecordSchema,
  StagedRecordSchema,
  TotalsRecordSchema,
  UndecidedRecordSchema,
} from "../gen/hopmq/store/v1/records_pb.js";
import type {
  DirectoryRecord,
  FlowRecord,
  HistoryRecord,
  HomesRecord,
  HoldRecord,
  KeysRecord,
  LaneRecord,
  LogbookRecord,
  OwedReportsRecord,
  OwnFlowRecord,
  PreparedSerials,
  QueueRecord,
  ScheduleRecord,
  StagedRecord,
  TotalsRecord,
  UndecidedRecord,
} from "../gen/hopmq/store/v1/records_pb.js";
import { VoidSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { DurableBindingSchema, KeepsakeSchema } from "../gen/hopmq/v1/directory_pb.js";
import type { DurableBinding, Keepsake } from "../gen/hopmq/v1/directory_pb.js";
import { laneName, parseFlowName, readVoid } from "../model/flow.js";
import type { Void } from "../model/flow.js";
import { FAN_OUT } from "../model/names.js";
import type { Damage } from "../store/damage-log.js";
import {
  DAMAGE_KEY,
  HISTORY_KEY,
  HOMES_KEY,
  KEYS_KEY,
  LINEAGE_KEY,
  LOGBOOK_KEY,
  OWED_REPORTS_KEY,
  PREFIX,
  PREPARED_KEY,
  PRODUCERS_KEY,
  REVOCATIONS_KEY,
  SECRET_KEY,
  TOTALS_KEY,
} from "../store/keys.js";
import { decodeRecord } from "../store/record.js";
import type { Store } from "../store/store.js";

/** What a run reads before it begins. None of it grows with the number of messages. */
export interface SavedState {
  readonly totals: TotalsRecord;
  readonly lanes: ReadonlyMap<string, LaneRecord>;
  readonly queues: ReadonlyMap<string, QueueRecord>;
  readonly holds: ReadonlyMap<string, HoldRecord>;
  /** How far each fan-out flow has been numbered, by its lane's name less the leading `*`. */
  readonly fanOutFlows: ReadonlyMap<string, FlowRecord>;
  /** By flow. */
  readonly ownFlows: ReadonlyMap<string, OwnFlowRecord>;
  readonly homes: HomesRecord | undefined;
  readonly staged: readonly StagedRecord[];
  readonly voids: readonly Void[];
  readonly pausedLinks: ReadonlySet<string>;
  /** How many producer ids have been given out. */
  readonly producers: number;
  readonly keys: KeysRecord | undefined;
  readonly logbook: LogbookRecord | undefined;
  readonly damage: Damage[];
  readonly directory: readonly DirectoryRecord[];
  readonly bindings: readonly DurableBinding[];
  readonly history: HistoryRecord | undefined;
  /** By neighbour. */
  readonly keepsakes: ReadonlyMap<string, Keepsake>;
  readonly lineage: readonly string[];
  readonly revocations: readonly Uint8Array[];
  readonly secret: string | undefined;
  readonly owedReports: OwedReportsRecord | undefined;
  readonly prepared: PreparedSerials | undefined;
  readonly undecided: readonly UndecidedRecord[];
  readonly schedules: ReadonlyMap<string, ScheduleRecord>;
}

/** Undefined if any of it is damaged or missing. */
export async function readSavedState(store: Store): Promise<SavedState | undefined> {
  let intact = true;
  const read = async <Desc extends DescMessage>(
    prefix: string,
    schema: Desc,
  ): Promise<Map<string, MessageShape<Desc>>> => {
    const records = new Map<string, MessageShape<Desc>>();
    for await (const [key, value] of store.scan(prefix)) {
      const record = decodeRecord(key, schema, value);
      if (record) records.set(key.slice(prefix.length), record);
      else intact = false;
    }
    return records;
  };
  const [totals] = (await read(TOTALS_KEY, TotalsRecordSchema)).values();
  const [producers] = (await read(PRODUCERS_KEY, CounterSchema)).values();
  const [damage] = (await read(DAMAGE_KEY, DamageRecordSchema)).values();
  const [history] = (await read(HISTORY_KEY, HistoryRecordSchema)).values();
  const [homes] = (await read(HOMES_KEY, HomesRecordSchema)).values();
  const [lineage] = (await read(LINEAGE_KEY, LineageRecordSchema)).values();
  const [revocations] = (await read(REVOCATIONS_KEY, RevocationsRecordSchema)).values();
  const [secret] = (await read(SECRET_KEY, SecretRecordSchema)).values();
  const [prepared] = (await read(PREPARED_KEY, PreparedSerialsSchema)).values();
  const [keys] = (await read(KEYS_KEY, KeysRecordSchema)).values();
  const [logbook] = (await read(LOGBOOK_KEY, LogbookRecordSchema)).values();
  const [owedReports] = (await read(OWED_REPORTS_KEY, OwedReportsRecordSchema)).values();
  const state = {
    lanes: await read(PREFIX.lane, LaneRecordSchema),
    queues: await read(PREFIX.queue, QueueRecordSchema),
    holds: await read(PREFIX.hold, HoldRecordSchema),
    fanOutFlows: await read(PREFIX.flow + FAN_OUT, FlowRecordSchema),
    ownFlows: await withLastNumbers(store, await read(PREFIX.ownFlow, OwnFlowRecordSchema)),
    staged: [...(await read(PREFIX.staged, StagedRecordSchema)).values()],
    voids: Array.from((await read(PREFIX.void, VoidSchema)).values(), readVoid),
    pausedLinks: new Set((await read(PREFIX.linkPause, LinkPauseRecordSchema)).keys()),
    producers: Number(producers?.value ?? 0),
    damage: damage?.damage ?? [],
    directory: [...(await read(PREFIX.directory, DirectoryRecordSchema)).values()],
    bindings: [...(await read(PREFIX.binding, DurableBindingSchema)).values()],
    keys,
    logbook,
    history,
    homes,
    owedReports,
    keepsakes: await read(PREFIX.keepsake, KeepsakeSchema),
    lineage: lineage?.runs ?? [],
    revocations: revocations?.lists ?? [],
    secret: secret?.secret,
    prepared,
    undecided: [...(await read(PREFIX.undecided, UndecidedRecordSchema)).values()],
    schedules: await read(PREFIX.schedule, ScheduleRecordSchema),
  };
  const bindingsCounted = history === undefined || history.bindings === state.bindings.length;
  const counted = totals && Number(totals.lanes) === state.lanes.size && bindingsCounted;
  return intact && counted ? { ...state, totals } : undefined;
}

/** While a flow grows only the record of its lane is written, which the next run will write over. */
async function withLastNumbers(
  store: Store,
  flows: Map<string, OwnFlowRecord>,
): Promise<Map<string, OwnFlowRecord>> {
  const wanted = Array.from(flows, ([name, record]) => {
    const flow = parseFlowName(name);
    return { run: flow.run, record, key: PREFIX.flow + laneName(flow, flow.priority) };
  });
  const values = wanted.length > 0 ? await store.read(wanted.map(({ key }) => key)) : [];
  for (const [index, { run, record, key }] of wanted.entries()) {
    const value = values[index];
    const count = value && decodeRecord(key, FlowRecordSchema, value);
    if (count?.run === run && count.last > record.last) record.last = count.last;
  }
  return flows;
}
