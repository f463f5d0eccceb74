import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import {
  CounterSchema,
  DamageRecordSchema,
  LaneRecordSchema,
  LinkPauseRecordSchema,
  QueueRecordSchema,
  TotalsRecordSchema,
} from "../gen/hopmq/store/v1/records_pb.js";
import type { LaneRecord, QueueRecord, TotalsRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { VoidSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { readVoid } from "../model/flow.js";
import type { Void } from "../model/flow.js";
import type { Damage } from "../store/damage-log.js";
import { DAMAGE_KEY, PREFIX, PRODUCERS_KEY, TOTALS_KEY } from "../store/keys.js";
import { decodeRecord } from "../store/record.js";
import type { Store } from "../store/store.js";

/** What a run reads before it begins. None of it grows with the number of messages. */
export interface SavedState {
  readonly totals: TotalsRecord;
  readonly lanes: ReadonlyMap<string, LaneRecord>;
  readonly queues: ReadonlyMap<string, QueueRecord>;
  readonly voids: readonly Void[];
  readonly pausedLinks: ReadonlySet<string>;
  /** How many producer ids have been given out. */
  readonly producers: number;
  readonly damage: Damage[];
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
  const state = {
    lanes: await read(PREFIX.lane, LaneRecordSchema),
    queues: await read(PREFIX.queue, QueueRecordSchema),
    voids: Array.from((await read(PREFIX.void, VoidSchema)).values(), readVoid),
    pausedLinks: new Set((await read(PREFIX.linkPause, LinkPauseRecordSchema)).keys()),
    producers: Number(producers?.value ?? 0),
    damage: damage?.damage ?? [],
  };
  return intact && totals && Number(totals.lanes) === state.lanes.size ? { ...state, totals } : undefined;
}
