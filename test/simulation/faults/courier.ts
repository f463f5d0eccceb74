import { HopmqError } from "../../../src/model/errors.js";
import { fileFrom, importAt, itemsOf } from "../../scenarios/recovery.js";
import { isPassing } from "../simulation.js";
import type { Fault } from "../simulation.js";

/** Somebody carries a transmit queue to its neighbour, perhaps twice, and perhaps a receipt back, whatever the link does. */
export const courier: Fault = async (simulation, dice) => {
  const { topology, clock, wiretap } = simulation;
  await simulation.moment(dice);
  const skewsMs = new Map(simulation.sites.map(({ host, skewMs }) => [host, skewMs]));
  const roads = topology.links.flatMap(({ from, to }) => [
    [from, to],
    [to, from],
  ]);
  const fetched = await Promise.all(
    roads.map(async ([from, to]) => {
      const file = await fileFrom(simulation, from, to).catch(shrug);
      return file ? [{ from, to, file, items: await itemsOf(file) }] : [];
    }),
  );
  const laden = fetched.flat().filter(({ items }) => items.some((item) => item.bundle ?? item.void));
  if (laden.length === 0) return;
  const { from, to, file, items } = dice.pick(laden);
  simulation.note(from, `Its queue for ${to} has been exported.`);
  for (let trips = dice.pick([1, 1, 2]); trips > 0; trips--) {
    await clock.sleep(dice.scale(1, 5000));
    // Only the wall clocks can say for how long a file was carried, and the audits of time excuse no error.
    if (simulation.site(to).skewMs !== skewsMs.get(from)) return;
    simulation.note(to, `The file from ${from} is imported.`);
    const trip = wiretap.noteCarried(from, to, clock.now(), items);
    const imported = await importAt(simulation, to, file, dice.chance(0.3)).catch(shrug);
    trip.hasFailed = !imported;
    if (!imported || dice.chance(0.4)) continue;
    await clock.sleep(dice.scale(1, 3000));
    simulation.note(from, `The receipt from ${to} is imported.`);
    await importAt(simulation, from, imported.receipt).catch(shrug);
  }
};

/** A node may be away, or have a topology without that link. */
function shrug(error: unknown): undefined {
  const isUnlinked = error instanceof HopmqError && error.message.includes("has no link");
  if (!isPassing(error) && !isUnlinked) throw error;
}
