import { AdminService } from "../../../src/gen/hopmq/v1/admin_pb.js";
import { disagreement, wantsNow } from "../audits/directories.js";
import type { Dice } from "../dice.js";
import { drawAddress, GROUP_QUEUES, LISTS, SHARED_QUEUES, TOPICS } from "../routing.js";
import type { Simulation, Workload } from "../simulation.js";
import { consume, sweep } from "./consumers.js";
import { Publishers } from "./publishers.js";
import { subscribe, watch } from "./subscribers.js";

/** Time for what has left the disks to reach the watches. */
const LINGER_MS = 1000;

/**
 * Every address but a single queue, while subscriptions, memberships and watches come and go. Once all is healed
 * the directories have to agree, and a last round of messages has to reach exactly those who want it.
 */
export const fanOut: Workload = async (simulation, dice) => {
  const { nodes } = simulation.routing;
  const publishers = new Publishers(simulation, dice.fork("publishers"));
  const several = <Result>(
    name: string,
    least: number,
    most: number,
    start: (own: Dice, name: string) => Result,
  ) =>
    Array.from({ length: dice.between(least, most) }, (_, index) =>
      start(dice.fork(name + index), name + index),
    );

  const places = nodes.flatMap((node) =>
    [...SHARED_QUEUES, ...GROUP_QUEUES].map((queue) => ({ node, queue })),
  );
  const read = places.filter(({ queue }) => dice.chance(queue === SHARED_QUEUES[0] ? 0.5 : 0.1));
  for (const [index, place] of read.entries())
    simulation.spawn(consume(simulation, dice.fork(index), place, true));
  const unread = places.filter((place) => !read.includes(place));
  simulation.spawn(sweep(simulation, dice.fork("sweep"), unread, true));

  const subscribers = new Set(several("node", 0, 3, (own) => own.leaning(nodes)));
  const [watches] = await Promise.all([
    Promise.all(several("watch", 0, 2, (own, name) => watch(simulation, own, name))),
    ...Array.from(subscribers, (node) => subscribe(simulation, dice.fork(node), node, publishers)),
    ...several("burst", 1, 5, (own) => publishers.burst(own)),
    ...several("ticker", 0, 2, (own) => publishers.ticker(own)),
    simulation.healed.promise,
  ]);

  await sendLastRound(simulation, dice.fork("last"), publishers, await agree(simulation));
  await publishers.close();
  const ends = watches.filter((end) => end !== undefined);
  for (const end of ends) await end();
  if (ends.length > 0) await agree(simulation);
};

/** The nodes are asked in turn, so their answers hold together only if there was no upset meanwhile. Returns the upsets so far. */
async function agree(simulation: Simulation): Promise<string> {
  let before = "";
  await simulation.waitOut(simulation.unlinked, async () => {
    before = await upsets(simulation);
    const obstacle = await disagreement(simulation);
    return (
      obstacle ?? ((await upsets(simulation)) === before ? undefined : "A run or a session has just ended.")
    );
  });
  return before;
}

async function sendLastRound(
  simulation: Simulation,
  dice: Dice,
  publishers: Publishers,
  before: string,
): Promise<void> {
  const { history, routing, sites } = simulation;
  history.lastWants = wantsNow(simulation);
  publishers.last = true;
  simulation.note("all", "The directories agree, and the last round begins.");
  const origin = dice.pick(sites).node;
  const topics = TOPICS.filter(() => dice.chance(0.5)).map((topic) => `topic:${topic}`);
  const addresses = [...topics, ...LISTS, drawAddress(dice, routing.nodes)];
  await Promise.all(addresses.map((address) => publishers.publish(origin, address)));
  await simulation.waitOut(simulation.undrained);
  await simulation.clock.sleep(LINGER_MS);
  const undisturbed = (await upsets(simulation)) === before;
  for (const publication of history.publications) publication.undisturbed = publication.last && undisturbed;
}

/**
 * Changes whenever a run or a session ends, as they still may: a write that was told to fail does so only when there
 * is one, and a black hole takes time to be noticed.
 */
async function upsets(simulation: Simulation): Promise<string> {
  const { sites, lines } = simulation;
  const nodes = await Promise.all(
    sites.map(({ host }) => simulation.insist(() => simulation.ask(host, AdminService.method.getNode, {}))),
  );
  return [
    ...nodes.map(({ run }) => run),
    lines.filter(({ text }) => text.includes(" is down.")).length,
  ].join();
}
