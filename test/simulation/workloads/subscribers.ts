import type { Client } from "../../../src/client/client.js";
import type { Dice } from "../dice.js";
import type { Tenure } from "../history.js";
import {
  drawFilter,
  drawSubscription,
  LISTS,
  matches,
  nameOf,
  PATTERNS,
  patternOf,
  SHARED_QUEUES,
  TOPICS,
} from "../routing.js";
import type { Want } from "../routing.js";
import type { Simulation } from "../simulation.js";
import type { Publishers } from "./publishers.js";
import { record } from "./record.js";

/** Somebody who adds, changes and removes one node's subscriptions and memberships, one at a time. */
export async function subscribe(
  simulation: Simulation,
  dice: Dice,
  node: string,
  publishers: Publishers,
): Promise<void> {
  const { clock, history, routing } = simulation;
  const { client } = await simulation.launch(node, dice, { timeout: Infinity });
  const held = new Map<string, Tenure>();
  const tests: Promise<void>[] = [];

  const change = async (want: Want, stays: boolean): Promise<void> => {
    const old = held.get(nameOf(want));
    if (stays && old?.where === want.where) return;
    if (routing.declared.some((declared) => nameOf(declared) === nameOf(want))) return;
    const tenure: Tenure = { ...want, askedAtMs: clock.now() };
    held.delete(nameOf(want));
    if (old) beginToEnd(simulation, old);
    if (stays) history.tenures.push(tenure);
    simulation.note(node, `Somebody ${stays ? "adds" : "removes"} ${nameOf(want)} ${want.where}`);
    const changed = await simulation.insist(() => ask(client, want, stays));
    simulation.note(node, `That is done${changed ? "" : ", and changed nothing"}.`);
    if (old) old.ended = { atMs: clock.now(), changed };
    if (!stays) return;
    tenure.granted = { atMs: clock.now(), changed };
    held.set(nameOf(want), tenure);
  };

  /** The moment that a subscription is said to be learned, some node puts that to the test. */
  const lookForLearned = async (): Promise<void> => {
    for (const { queue, pattern, learned } of await simulation.insist(() => client.subscriptions.list())) {
      const tenure = held.get(`${queue} topic:${pattern}`);
      if (!learned || !tenure || tenure.learnedAtMs !== undefined) continue;
      simulation.note(node, `${nameOf(tenure)} is learned.`);
      // Nothing lists memberships, but a node's changes spread together.
      for (const earlier of held.values()) {
        const implied = tenure.granted?.changed && earlier.askedAtMs < tenure.askedAtMs;
        if (earlier === tenure || (implied && LISTS.includes(earlier.address)))
          earlier.learnedAtMs ??= clock.now();
      }
      const topic = dice.pick(TOPICS.filter((each) => matches(tenure.address, each)));
      tests.push(publishers.publish(dice.pick(routing.nodes), `topic:${topic}`));
    }
  };
  const isAwaited = ({ learnedAtMs, address }: Tenure) =>
    learnedAtMs === undefined && !LISTS.includes(address);

  for (let changes = dice.between(1, 6); changes > 0; changes--) {
    if (dice.chance(0.6)) await simulation.moment(dice);
    if (held.size > 0 && dice.chance(0.4)) {
      const old = dice.pick([...held.values()]);
      const { queue, address, group } = old;
      const refilters = !LISTS.includes(address) && dice.chance(0.3);
      await change({ node, queue, address, group, where: refilters ? drawFilter(dice) : "" }, refilters);
    } else {
      const membership = {
        node,
        queue: dice.pick(SHARED_QUEUES),
        address: dice.pick(LISTS),
        group: "",
        where: "",
      };
      await change(dice.chance(0.25) ? membership : drawSubscription(dice, node), true);
    }
    const patienceMs = dice.pick([0, 500, 8000]);
    for (let pauseMs = 10; pauseMs < patienceMs && [...held.values()].some(isAwaited); pauseMs *= 2) {
      await lookForLearned();
      await clock.sleep(pauseMs);
    }
  }
  await Promise.all([client.close(), ...tests]);
}

function ask(client: Client, { queue, address, group, where }: Want, stays: boolean): Promise<boolean> {
  if (!stays) return client.unbind(address, queue);
  if (LISTS.includes(address)) return client.bind(address, queue);
  return client.subscriptions.add(queue, patternOf({ address }), { group, where });
}

/** Opens a watch at some moment. It may leave or crash in the storm, and otherwise it is returned, to be ended later. */
export async function watch(
  simulation: Simulation,
  dice: Dice,
  name: string,
): Promise<(() => Promise<void>) | undefined> {
  const { clock, history, routing } = simulation;
  const place = { node: dice.pick(routing.nodes), queue: name };
  if (dice.chance(0.5)) await simulation.moment(dice);
  const { host, client, kill } = await simulation.launch(place.node, dice);
  const want = { ...place, address: `topic:${dice.leaning(PATTERNS)}`, group: "", where: drawFilter(dice) };
  const tenure: Tenure = { ...want, watcher: host, askedAtMs: clock.now() };
  history.tenures.push(tenure);
  simulation.note(place.node, `${name} begins, on ${want.address} ${want.where}`);
  const read = async (): Promise<void> => {
    for await (const message of client.watch(patternOf(want), { where: want.where })) {
      const receipt = record(simulation, place, true, message);
      receipt.ack = "sent";
      // A watch acknowledges by itself. Asking again only gives the outcome of that.
      message.ack().then(
        () => (receipt.ack = "confirmed"),
        () => {},
      );
    }
  };
  simulation.spawn(read());
  const end = async (): Promise<void> => {
    simulation.note(place.node, `${name} ends.`);
    beginToEnd(simulation, tenure);
    if (dice.chance(0.5)) await client.close();
    else kill(dice.chance(0.3));
  };
  if (dice.chance(0.6)) return end;
  await clock.sleep(dice.scale(10, 10_000));
  await end();
  return undefined;
}

function beginToEnd(simulation: Simulation, tenure: Tenure): void {
  const others = simulation.inventories().filter(({ node }) => node !== tenure.node);
  const underway = new Set(others.flatMap(({ messages }) => [...messages.keys()]));
  tenure.ending = { atMs: simulation.clock.now(), underway };
}
