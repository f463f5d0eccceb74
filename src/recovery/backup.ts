import { FileKind } from "../gen/hopmq/v1/recovery_pb.js";
import type { Clock } from "../model/clock.js";
import { PREFIX } from "../store/keys.js";
import { readEntry } from "../queues/entry.js";
import type { Owner } from "../store/identity.js";
import type { Store } from "../store/store.js";
import type { NewItem } from "./sections.js";

/** Every record as of one moment, so a node that is restored from them starts as if the power had gone then. */
export async function* backupOf(
  store: Pick<Store, "scan">,
  owner: Owner,
  clock: Clock,
): AsyncGenerator<NewItem> {
  yield {
    head: { kind: FileKind.BACKUP, ...owner, madeAtMs: BigInt(Math.max(0, Math.floor(clock.wall()))) },
  };
  let messages = 0;
  for await (const [key, value] of store.scan("")) {
    if (key.startsWith(PREFIX.entry)) messages += readEntry(key, value)?.offsets.size ?? 0;
    yield { record: { key, value } };
  }
  yield { end: { messages: BigInt(messages) } };
}
