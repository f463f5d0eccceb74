import { LaneRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { FileKind } from "../gen/hopmq/v1/recovery_pb.js";
import { type Clock, timestamp } from "../model/clock.js";
import { keptFlowOf } from "../queues/kept-copies.js";
import { STORE_FORMAT } from "../store/format.js";
import type { Owner } from "../store/identity.js";
import { PREFIX } from "../store/keys.js";
import { decodeRecord } from "../store/record.js";
import type { Store } from "../store/store.js";
import type { NewItem } from "./sections.js";

/** Every record as of one moment, so a node that is restored from them starts as if the power had gone then. */
export async function* backupOf(
  store: Pick<Store, "scan">,
  owner: Owner,
  clock: Clock,
): AsyncGenerator<NewItem> {
  const madeAtMs = BigInt(timestamp(clock));
  yield { head: { kind: FileKind.BACKUP, ...owner, madeAtMs, storeFormat: STORE_FORMAT } };
  let messages = 0;
  for await (const [key, value] of store.scan("")) {
    messages += messagesIn(key, value);
    yield { record: { key, value } };
  }
  yield { end: { messages: BigInt(messages) } };
}

/** How many messages wait in a lane, if the record is that of a queue's lane. */
export function messagesIn(key: string, value: Uint8Array): number {
  const isQueued = key.startsWith(PREFIX.lane) && keptFlowOf(key.slice(PREFIX.lane.length)) === undefined;
  return isQueued ? Number(decodeRecord(key, LaneRecordSchema, value)?.depth ?? 0) : 0;
}
