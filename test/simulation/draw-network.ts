import { KiB } from "../../src/model/units.js";
import { withAutoRouting } from "./auto-routing.js";
import type { Dice } from "./dice.js";
import { withAccess } from "./draw-access.js";
import { withFailover } from "./draw-failover.js";
import { drawRouting, GROUP_QUEUES, patternOf, SHARED_QUEUES, TOPIC_SETTINGS } from "./routing.js";
import type { Routing, Want } from "./routing.js";
import { TIMED_QUEUES } from "./timings.js";
import { WORK, WORK_SETTINGS } from "./workloads/workers.js";

/** The queues that messages are sent to. Every node may have each. */
export const QUEUES = ["a", "b"];

/** A strict queue that the first node of a network with a cycle has. */
export const STEADY_QUEUE = "steady";

export const ALL_QUEUES = [...QUEUES, ...SHARED_QUEUES, ...GROUP_QUEUES];

/** No fault keeps a message on its way for this long. */
export const PATIENT_GAP_TIMEOUT_MS = 100_000;

const GAP_TIMEOUTS_MS = [200, 3000, PATIENT_GAP_TIMEOUT_MS, PATIENT_GAP_TIMEOUT_MS];

const POLICIES = ["hold", "hold", "drop-oldest", "dead-letter"];

/** A topology file: a chain or a tree, perhaps with cycles and leaves, and perhaps with limits that will be met. */
export function drawNetwork(dice: Dice): { file: object; routing: Routing } {
  const names = Array.from({ length: dice.pick([1, 2, 2, 3, 3, 3, 4, 4, 5]) }, (_, index) => `n${index}`);
  const isChain = dice.chance(0.5);
  const pairs = names.slice(1).map((name, index) => [name, `n${isChain ? index : dice.between(0, index)}`]);
  if (names.length > 2 && dice.chance(0.5)) {
    const last = names.at(-1);
    const others = names.filter((name) => !pairs.at(-1)?.includes(name));
    pairs.push([last, dice.leaning(others)] as string[]);
  }
  const leaves = names.filter(
    (name) => name !== "n0" && !pairs.some(([, to]) => to === name) && dice.chance(0.4),
  );
  const limits = dice.pick([0, 0.3, 0.7]);
  const routing = drawRouting(dice.fork("routing"), names);

  const nodes = names.map((name, index) => [
    name,
    {
      ...(!leaves.includes(name) && { address: `127.0.0.1:${7401 + index}` }),
      ...drawNode(
        dice,
        limits,
        routing.declared.filter(({ node }) => node === name),
        dice.fork(`order ${name}`),
        index === 0 && pairs.length === names.length,
      ),
    },
  ]);
  const links = pairs.flatMap(([lower = "", upper], index) => {
    // The link that closes a cycle is mostly dear, so that routes take the long way until something changes.
    const settings = {
      ...drawLink(dice, limits),
      ...(index === names.length - 1 && dice.maybe(0.8, { cost: 5 })),
    };
    const up = { from: lower, to: upper, ...settings };
    const down = { from: upper, to: lower, ...settings };
    return leaves.includes(lower) ? [up] : dice.pick([[up], [down], [up, down]]);
  });
  const addresses = {
    lists: routing.lists,
    rules: routing.rules,
    topics: TOPIC_SETTINGS,
    services: { s: {} },
  };
  const file = { network: "simulated", nodes: Object.fromEntries(nodes), links, ...addresses };
  return {
    file: withAutoRouting(
      withFailover(withAccess(file, dice.fork("access")), dice.fork("failover")),
      dice.fork("auto"),
    ),
    routing,
  };
}

function drawNode(
  dice: Dice,
  limits: number,
  declared: readonly Want[],
  orders: Dice,
  isSteady: boolean,
): object {
  const limit = () => ({
    ...dice.pick([{ max_depth: dice.scale(1, 40) }, { max_bytes: `${dice.scale(500, 60_000)}B` }]),
    when_full: dice.pick(POLICIES),
  });
  const strict = () => ({ order: "strict", gap_timeout: `${orders.pick(GAP_TIMEOUTS_MS)}ms` });
  const queues = ALL_QUEUES.map((name): [string, object] => {
    const subscribe = declared
      .filter(({ queue }) => queue === name)
      .map(({ address, group, where }) => ({
        topic: patternOf({ address }),
        ...(group && { group }),
        ...(where && { where }),
      }));
    const limited = dice.maybe(QUEUES.includes(name) ? limits : limits / 2, limit());
    return [name, { ...limited, ...orders.maybe(0.5, strict()), ...(subscribe.length > 0 && { subscribe }) }];
  });
  queues.push(...Object.entries(TIMED_QUEUES));
  if (isSteady) queues.push([STEADY_QUEUE, strict()]);
  return {
    ...dice.maybe(limits / 2, { max_disk: `${dice.scale(32, 512)}KiB` }),
    ...dice.maybe(limits / 2, { max_message: `${dice.scale(1, 32)}KiB` }),
    queues: {
      ...Object.fromEntries(queues.filter(([, settings]) => Object.keys(settings).length > 0)),
      [WORK]: WORK_SETTINGS,
    },
  };
}

function drawLink(dice: Dice, limits: number): object {
  return {
    heartbeat: dice.pick(["1s", "3s", "10s"]),
    ...dice.maybe(0.2, { rate: `${dice.scale(16, 1024)}KiB/s` }),
    ...dice.maybe(0.2, { compress: true }),
    ...dice.maybe(limits, {
      max_lane_bytes: `${dice.scale(200, 32 * KiB)}B`,
      when_full: dice.pick(POLICIES),
    }),
  };
}
