import type { Item } from "../gen/hopmq/v1/recovery_pb.js";
import { HopmqError } from "../model/errors.js";
import { printable } from "../model/text.js";
import { fillStore } from "../store/fill.js";
import { readIdentity } from "../store/identity.js";
import type { Owner } from "../store/identity.js";
import { PREFIX, UNFINISHED_KEY } from "../store/keys.js";
import type { Disk, Store } from "../store/store.js";
import { messagesIn } from "./backup.js";
import { damagedFile } from "./sections.js";
import type { OpenFile } from "./sections.js";

/**
 * Fills a store from a backup, and returns how many messages that holds. If the node has a store there already,
 * `beforeReplacing` is told how many messages would go with it, and may throw.
 */
export async function restoreBackup(
  disk: Disk,
  { head, items }: OpenFile,
  beforeReplacing: (messages: number) => Promise<void>,
): Promise<number> {
  let messages = 0;
  async function* records(): AsyncGenerator<[key: string, value: Uint8Array]> {
    for await (const item of items) {
      if (item.end) messages = Number(item.end.messages);
      else yield recordOf(item);
    }
  }
  const store = await disk.open();
  try {
    if (await isUsedBy(head, store, disk.name)) {
      await beforeReplacing(await depthOf(store));
      await store.write(new Map([[UNFINISHED_KEY, new Uint8Array()]]));
    }
    await fillStore(store, disk.name, records());
    return messages;
  } finally {
    await store.close();
  }
}

function recordOf({ record }: Item): [key: string, value: Uint8Array] {
  if (record && !record.key.startsWith("~") && record.key !== UNFINISHED_KEY)
    return [record.key, record.value];
  throw damagedFile("it has something that is not a node's record");
}

/** Throws if the store is somebody else's. */
async function isUsedBy({ network, node }: Owner, store: Store, place: string): Promise<boolean> {
  const [unfinished] = await store.read([UNFINISHED_KEY]);
  const identity = unfinished ? "new" : await readIdentity(store, place);
  if (typeof identity !== "object") return identity === "damaged";
  if (identity.network === network && identity.node === node) return true;
  const holder = printable(`${place} holds the data of ${identity.node} in network ${identity.network}`);
  throw new HopmqError(
    "STORE_FOREIGN",
    `${holder}, and the backup is of ${node} in ${network}. Check --data.`,
  );
}

async function depthOf(store: Store): Promise<number> {
  let depth = 0;
  for await (const [key, value] of store.scan(PREFIX.lane)) depth += messagesIn(key, value);
  return depth;
}
