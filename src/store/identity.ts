import { IdentitySchema, TotalsRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { Identity } from "../gen/hopmq/store/v1/records_pb.js";
import { HopmqError } from "../model/errors.js";
import { printable } from "../model/text.js";
import { demandKnownFormat, STORE_FORMAT } from "./format.js";
import { IDENTITY_KEY, PREFIX, TOTALS_KEY, UNFINISHED_KEY } from "./keys.js";
import { decodeRecord, encodeRecord, isRecord } from "./record.js";
import type { ReadableStore, Store } from "./store.js";

export interface Owner {
  readonly network: string;
  readonly node: string;
}

/** Whose store this is: "new" if it is empty, and "damaged" if it is hopmq's but no longer says whose. */
export async function readIdentity(
  store: ReadableStore,
  place: string,
): Promise<Identity | "new" | "damaged"> {
  const [value, totals, unfinished] = await store.read([IDENTITY_KEY, TOTALS_KEY, UNFINISHED_KEY]);
  if (unfinished?.length) {
    const destination = printable(Buffer.from(unfinished).toString());
    throw new HopmqError(
      "STORE_FOREIGN",
      `The store in ${place} has been moved to ${destination}. Use it there, by "store" in the topology or by --data.`,
    );
  }
  if (unfinished) {
    throw new HopmqError(
      "STORE_DAMAGED",
      `${place} holds a copy that was never finished. Run the command that was filling it again.`,
    );
  }
  const identity = value && decodeRecord(IDENTITY_KEY, IdentitySchema, value);
  if (identity) {
    demandKnownFormat(identity.format, place);
    return identity;
  }
  if (value || totals || store.damage.length > 0 || (await hasOwnRecord(store))) return "damaged";
  for await (const _ of store.scan("")) {
    throw new HopmqError(
      "STORE_FOREIGN",
      `${place} holds another program's database. Choose another directory.`,
    );
  }
  return "new";
}

/**
 * Makes a new store the owner's, and refuses one that is somebody else's: its messages would be delivered
 * to the wrong site. Returns false if the store no longer said whose it was.
 */
export async function claimStore(store: Store, place: string, owner: Owner): Promise<boolean> {
  const identity = await readIdentity(store, place);
  if (typeof identity === "object") {
    if (identity.network === owner.network && identity.node === owner.node) return true;
    throw new HopmqError(
      "STORE_FOREIGN",
      `${place} holds the data of ${describe(identity)}, not of ${describe(owner)}. ` +
        "Give each node a data directory of its own, and each network a database.",
    );
  }
  const batch = new Map([
    [IDENTITY_KEY, encodeRecord(IDENTITY_KEY, IdentitySchema, { format: STORE_FORMAT, ...owner })],
  ]);
  if (identity === "new") batch.set(TOTALS_KEY, encodeRecord(TOTALS_KEY, TotalsRecordSchema, {}));
  await store.write(batch);
  return identity === "new";
}

/** No other program writes a record that passes our checksum. */
async function hasOwnRecord(store: ReadableStore): Promise<boolean> {
  for (const prefix of [PREFIX.lane, PREFIX.ledger, PREFIX.producer, PREFIX.queue]) {
    for await (const [key, value] of store.scan(prefix)) if (isRecord(key, value)) return true;
  }
  return false;
}

function describe({ network, node }: Owner): string {
  return printable(`node ${node} in network ${network}`);
}
