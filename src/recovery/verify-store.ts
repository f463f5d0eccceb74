import { HopmqError } from "../model/errors.js";
import { surveyStore } from "../queues/survey.js";
import { readIdentity } from "../store/identity.js";
import type { Disk } from "../store/store.js";

export interface StoreReport {
  /** Empty if the store no longer says whose it is. */
  readonly network: string;
  readonly node: string;
  readonly messages: number;
  readonly bundles: number;
  /** The bytes of the messages' bodies. */
  readonly bytes: number;
  readonly damage: readonly string[];
}

/** Checks every record and block of a stopped node's store, and repairs nothing. */
export async function verifyStore(disk: Disk, onProgress?: (records: number) => void): Promise<StoreReport> {
  const store = await disk.open();
  try {
    const identity = await readIdentity(store, disk.name);
    if (identity === "new" && store.damage.length === 0) {
      throw new HopmqError("NOT_FOUND", `No node has used ${disk.name}. Check --data.`);
    }
    const { network = "", node = "" } = typeof identity === "object" ? identity : {};
    const nameless = node === "" ? ["The record of whose store this is was damaged."] : [];
    const survey = await surveyStore(store, { blocks: true, onProgress });
    const lanes = [...survey.lanes.values()];
    return {
      network,
      node,
      messages: lanes.reduce((sum, { depth }) => sum + depth, 0),
      bundles: lanes.reduce((sum, { positions }) => sum + positions.size, 0),
      bytes: lanes.reduce((sum, { bytes }) => sum + bytes, 0),
      damage: [...store.damage, ...nameless, ...survey.damage],
    };
  } finally {
    await store.close();
  }
}
