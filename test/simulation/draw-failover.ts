import { HopmqError } from "../../src/model/errors.js";
import type { Dice } from "./dice.js";
import { topologyOf } from "./world.js";

interface Link {
  readonly from: string;
  readonly to: string;
}

interface File {
  readonly nodes: Record<string, object>;
  readonly links: readonly Link[];
}

/** Gives a network other ways: more links, backups among them, second hops, and little patience with an outage. */
export function withFailover<Drawn extends File>(file: Drawn, dice: Dice): Drawn {
  const names = Object.keys(file.nodes);
  if (names.length < 3 || dice.chance(0.1)) return file;
  const spare = names
    .flatMap((from, index) => names.slice(0, index).map((to) => ({ from, to })))
    .filter(
      (link) => "address" in (file.nodes[link.to] ?? {}) && !file.links.some((other) => joins(other, link)),
    )
    .filter(() => dice.chance(0.4))
    .map((link) => ({ ...link, heartbeat: dice.pick(["1s", "3s"]), ...dice.maybe(0.7, { backup: true }) }));
  const links = [...file.links, ...spare].map((link) => ({
    ...link,
    failover_after: `${dice.chance(0.1) ? 0 : dice.scale(50, 4000)}ms`,
  }));

  const guided = dice.pick(names);
  const hops = names
    .filter((to) => links.some((link) => joins(link, { from: guided, to })))
    .map((name) => ({ name, turn: dice.random() }))
    .sort((a, b) => a.turn - b.turn)
    .map(({ name }) => name);
  const routes = { [dice.pick(names)]: hops };
  const written = { ...file, links, nodes: { ...file.nodes, [guided]: { ...file.nodes[guided], routes } } };
  return hops.length > 1 && dice.chance(0.6) && isSound(written) ? written : { ...file, links };
}

function joins(a: Link, b: Link): boolean {
  return (a.from === b.from && a.to === b.to) || (a.from === b.to && a.to === b.from);
}

function isSound(file: File): boolean {
  try {
    topologyOf(file);
    return true;
  } catch (error) {
    if (error instanceof HopmqError) return false;
    throw error;
  }
}
