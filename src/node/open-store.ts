import { HopmqError } from "../model/errors.js";
import { repairStore } from "../queues/repair.js";
import { readSavedState } from "../queues/saved-state.js";
import type { Plan } from "../routing/plan.js";
import { claimStore } from "../store/identity.js";
import type { Store } from "../store/store.js";
import type { OpenedStore, Surroundings } from "./run.js";

/** Opens a node's store for a run, and repairs it first if it is damaged. `suspected` is what the last run met. */
export async function openStore(
  { topology, node }: Plan,
  { disk, clock, log }: Surroundings,
  suspected: readonly string[],
): Promise<OpenedStore> {
  const store = await disk.open();
  try {
    const damage = [...store.damage, ...suspected];
    if (!(await claimStore(store, disk.name, { network: topology.network, node }))) {
      damage.push(`The record of whose store this is was damaged. It is taken to be that of ${node}.`);
    }
    return await readStore(store, { disk, clock, log }, damage);
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** Reads what a run begins with from a store that is open. */
export async function readStore(
  store: Store,
  { disk, clock, log }: Pick<Surroundings, "disk" | "clock" | "log">,
  damage: string[] = [],
): Promise<OpenedStore> {
  let saved = damage.length === 0 ? await readSavedState(store) : undefined;
  if (!saved) {
    log.warn(
      { code: "STORE_DAMAGED" },
      `${disk.name} is damaged. Reading every record, to find what is left.`,
    );
    await repairStore(store, damage, clock, log);
    saved = await readSavedState(store);
  }
  if (!saved) {
    throw new HopmqError(
      "STORE_DAMAGED",
      `${disk.name} does not keep what is written to it. Replace the disk.`,
    );
  }
  return { store, saved, usage: await store.usage() };
}
