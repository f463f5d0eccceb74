import type { DescMessage, MessageInitShape } from "@bufbuild/protobuf";
import {
  DamageRecordSchema,
  HoldersRecordSchema,
  LaneRecordSchema,
  TotalsRecordSchema,
} from "../gen/hopmq/store/v1/records_pb.js";
import type { Clock } from "../model/clock.js";
import { writeLargeBody } from "../model/large-body.js";
import type { Log } from "../model/log.js";
import { FAN_OUT } from "../model/names.js";
import { writeRanges } from "../model/wire.js";
import { chunkKeys } from "../store/chunks.js";
import { withDamage } from "../store/damage-log.js";
import { DAMAGE_KEY, HISTORY_KEY, holdersKey, PREFIX, TOTALS_KEY } from "../store/keys.js";
import { decodeRecord, encodeRecord } from "../store/record.js";
import type { Store } from "../store/store.js";
import { MAX_PIECES } from "./positions.js";
import { surveyStore } from "./survey.js";

/**
 * Makes a damaged store whole again, so that the healthy rest can flow: removes the records that cannot be
 * read, counts lanes and totals afresh from the entries, and names what was found. `known` is the damage
 * that led here. Blocks are never removed, so that what an entry no longer leads to can still be salvaged.
 */
export async function repairStore(
  store: Store,
  known: readonly string[],
  clock: Clock,
  log: Log,
): Promise<void> {
  const { lanes, holders, bodies, staged, prepared, heldBytes, nextBlock, unreadable, damage } =
    await surveyStore(store);
  const found = [...known, ...damage];
  for (const description of found) log.error({ code: "STORE_DAMAGED" }, description);

  const batch = new Map<string, Uint8Array | undefined>(unreadable.map((key) => [key, undefined]));
  const put = <Desc extends DescMessage>(key: string, schema: Desc, record: MessageInitShape<Desc>): void =>
    void batch.set(key, encodeRecord(key, schema, record));
  // With no history, the node takes any binding that it lacks from the copy that a neighbour keeps.
  batch.set(HISTORY_KEY, undefined);
  // What was coming in may have been damaged too, and its source still has it.
  for (const body of staged.filter(({ id }) => !bodies.has(id)))
    for (const key of chunkKeys(body)) batch.set(key, undefined);
  for (const prefix of [PREFIX.lane, PREFIX.holders, PREFIX.staged, PREFIX.undecided]) {
    for await (const [key] of store.scan(prefix)) batch.set(key, undefined);
  }
  for (const [name, { positions, depth, bytes }] of lanes) {
    const start = positions.firstFrom(0) ?? 0;
    const { end } = positions;
    const isHoley = positions.pieces > MAX_PIECES && !name.startsWith(FAN_OUT);
    const lane = {
      positions: writeRanges(isHoley ? [{ start, end }] : positions),
      holes: BigInt(isHoley ? end - start - positions.size : 0),
      depth: BigInt(depth),
      bytes: BigInt(bytes),
      mortal: true,
    };
    put(PREFIX.lane + name, LaneRecordSchema, lane);
  }
  for (const [block, count] of holders) {
    const body = bodies.get(block);
    const record = { count: BigInt(count), body: body && writeLargeBody(body) };
    put(holdersKey(block), HoldersRecordSchema, record);
  }
  for (const [key, value] of prepared.records()) batch.set(key, value);
  const [stored, counted] = await store.read([DAMAGE_KEY, TOTALS_KEY]);
  const { steadyMs, wallMs } = (counted && decodeRecord(TOTALS_KEY, TotalsRecordSchema, counted)) ?? {};
  const totals = {
    steadyMs,
    wallMs,
    nextBlock: BigInt(nextBlock),
    heldBytes: BigInt(heldBytes),
    lanes: BigInt(lanes.size),
  };
  put(TOTALS_KEY, TotalsRecordSchema, totals);

  const earlier = (stored && decodeRecord(DAMAGE_KEY, DamageRecordSchema, stored))?.damage ?? [];
  put(DAMAGE_KEY, DamageRecordSchema, { damage: withDamage(earlier, found, clock) });
  await store.write(batch);
}
