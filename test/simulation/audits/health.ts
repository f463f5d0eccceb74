import { readSavedState } from "../../../src/queues/saved-state.js";
import { surveyStore } from "../../../src/queues/survey.js";
import { TEMPORARY_PREFIX } from "../../../src/model/names.js";
import { readRanges } from "../../../src/model/wire.js";
import { BUNDLE_OVERHEAD_BYTES, decodeHolders } from "../../../src/store/blocks.js";
import { holdersKey, PREFIX } from "../../../src/store/keys.js";
import { unseal } from "../../../src/store/record.js";
import { MemoryDisk } from "../../../src/store/memory-disk.js";
import type { Contents } from "../../../src/store/memory-disk.js";
import type { Audit, Simulation } from "../simulation.js";
import { formatLine } from "../world.js";

/** No fault of the simulator damages a record or breaks the protocol, so these are always the node's own doing. */
const OWN_FAULTS = /INTERNAL|PROTOCOL_ERROR|STORE_DAMAGED|STORE_LOCKED/;

export const logs: Audit = (simulation) => {
  const line = simulation.lines.find(({ code = "" }) => OWN_FAULTS.test(code));
  if (line) simulation.violation("logged", formatLine(line));
};

/** Whenever a node ended, and at the end of the run, its records agreed with each other and nothing had leaked. */
export const stores: Audit = async (simulation) => {
  const last = simulation.sites.map(({ node, disk }) => ({ node, contents: disk.contents }));
  for (const { node, contents } of [...simulation.remains, ...last]) {
    for (const flaw of await flawsOf(simulation, contents)) simulation.violation("store", `${node}: ${flaw}`);
  }
};

/** A drained store has no temporary queue, and no note of a waiting publication unless the end of a run left it. */
export const leftovers: Audit = (simulation) => {
  for (const { node, disk } of simulation.sites) {
    const failed = simulation.lines.some(
      ({ host, text }) => host === node && text.startsWith("Nothing is taken"),
    );
    const wasLeft = (key: string) =>
      failed || simulation.remains.some((left) => left.node === node && left.contents.has(key));
    for (const key of disk.contents.keys()) {
      if (key.startsWith(PREFIX.queue + TEMPORARY_PREFIX) || (key.startsWith(PREFIX.latest) && !wasLeft(key)))
        simulation.violation("store", `${node} has left ${key} behind.`);
    }
  }
};

export async function flawsOf({ clock }: Pick<Simulation, "clock">, contents: Contents): Promise<string[]> {
  if (contents.size === 0) return [];
  const disk = new MemoryDisk(clock);
  disk.restore(contents);
  const store = await disk.open();
  const survey = await surveyStore(store, { blocks: true });
  const saved = await readSavedState(store);
  if (!saved) return ["Its saved state cannot be read.", ...survey.damage];

  const flaws = [...survey.damage];
  const compare = (what: string, recorded: unknown, found: unknown): void => {
    const [ours, theirs] = [JSON.stringify(found), JSON.stringify(recorded)];
    if (ours !== theirs) flaws.push(`For ${what} it has recorded ${theirs}, but there is ${ours}.`);
  };
  for (const name of new Set([...saved.lanes.keys(), ...survey.lanes.keys()])) {
    const [record, lane] = [saved.lanes.get(name), survey.lanes.get(name)];
    compare(
      `the lane ${name}`,
      record && [Number(record.depth), Number(record.bytes), readRanges(record.positions)],
      lane && [lane.depth, lane.bytes, [...lane.positions]],
    );
  }
  compare(
    "what is undecided",
    saved.undecided
      .map(({ respondent, serials }) => JSON.stringify([respondent, readRanges(serials)]))
      .sort(),
    Array.from(survey.prepared.pages.values(), ({ respondent, serials }) =>
      JSON.stringify([respondent, [...serials]]),
    ).sort(),
  );
  // A shared block outlives its last entry until its counter has been read.
  const leaving = saved.totals.changes.filter(({ block }) => !survey.holders.has(Number(block)));
  // So does a large body, which may also be coming in.
  const loose = new Set([...survey.staged.map(({ id }) => id), ...leaving.map(({ block }) => Number(block))]);
  for (const id of survey.holders.keys()) loose.delete(id);
  const holdersOf = (id: number) => decodeHolders(id, contents.get(holdersKey(id)));
  const looseBytes = [...loose].reduce((sum, id) => sum + (holdersOf(id)?.body?.bytes ?? 0), 0);
  for (const id of new Set([...survey.bodies.keys(), ...survey.staged.map((body) => body.id)])) {
    const pending = saved.totals.changes.find(({ block }) => Number(block) === id)?.change ?? 0;
    const holders = (survey.holders.get(id) ?? 0) + Number(survey.staged.some((body) => body.id === id));
    compare(`the holders of the body ${id}`, (holdersOf(id)?.count ?? 0) + pending, holders);
  }
  const chunks = [...contents].filter(([key]) => isChunk(key));
  const chunkBytes = chunks.reduce((sum, [key, value]) => sum + (unseal(key, value)?.length ?? 0), 0);
  const sizes = (prefix: string) =>
    [...contents].filter(([key]) => key.startsWith(prefix) && !isChunk(key)).map(([, { length }]) => length);
  const weigh = (blocks: number[]) => blocks.reduce((sum, bytes) => sum + bytes + BUNDLE_OVERHEAD_BYTES, 0);
  const heldBytes = Number(saved.totals.heldBytes);
  compare(
    "the bytes of entries",
    heldBytes,
    survey.heldBytes + looseBytes + weigh(leaving.flatMap(({ blockBytes }) => blockBytes || [])),
  );
  compare("the bytes of blocks", heldBytes, weigh(sizes(PREFIX.block)) + chunkBytes);
  compare("shared blocks", sizes(PREFIX.holders).length, survey.holders.size + loose.size);
  return flaws;
}

export function isChunk(key: string): boolean {
  return key.startsWith(PREFIX.block) && key.includes("/", PREFIX.block.length);
}
