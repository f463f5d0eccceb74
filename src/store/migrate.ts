import { HopmqError } from "../model/errors.js";
import { printable } from "../model/text.js";
import { fillStore } from "./fill.js";
import type { Filled } from "./fill.js";
import { readIdentity } from "./identity.js";
import { UNFINISHED_KEY } from "./keys.js";
import type { Disk, Store } from "./store.js";

/**
 * Moves a node's store. Were both copies to run, each would deliver the same messages. So the source is marked as
 * moved before the target is marked as finished, and wherever this is cut short it can be run again.
 */
export async function migrateStore(
  node: string,
  from: Disk,
  to: Disk,
  onProgress?: (soFar: Filled) => void,
): Promise<Filled> {
  const source = await from.open();
  let target: Store | undefined;
  try {
    if ((await markOf(source)) === to.name) target = await to.open();
    const wasCutShort = target !== undefined && (await markOf(target)) === "";
    if (!wasCutShort) await demandMovable(source, from.name, node);
    target ??= await to.open();
    return await fillStore(target, to.name, leave(source, to.name), onProgress);
  } finally {
    await Promise.all([source.close(), target?.close()]);
  }
}

async function* leave(source: Store, destination: string): AsyncIterable<[key: string, value: Uint8Array]> {
  for await (const record of source.scan("")) if (record[0] !== UNFINISHED_KEY) yield record;
  await source.write(new Map([[UNFINISHED_KEY, Buffer.from(destination)]]));
}

async function markOf(store: Store): Promise<string | undefined> {
  const [mark] = await store.read([UNFINISHED_KEY]);
  return mark && Buffer.from(mark).toString();
}

async function demandMovable(store: Store, place: string, node: string): Promise<void> {
  const identity = await readIdentity(store, place);
  const name = printable(place);
  if (identity === "new") throw new HopmqError("NOT_FOUND", `No node has used ${name}. Check --from.`);
  // The copy would not know of the damage, and so would never be repaired.
  if (identity === "damaged" || store.damage.length > 0) {
    throw new HopmqError("STORE_DAMAGED", `${name} is damaged. Run ${node} there once, which repairs it.`);
  }
  if (identity.node !== node) {
    const owner = printable(identity.node);
    throw new HopmqError(
      "STORE_FOREIGN",
      `${name} holds the data of ${owner}, not of ${node}. Check --from.`,
    );
  }
}
