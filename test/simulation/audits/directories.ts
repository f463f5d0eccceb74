import { Policy } from "../../../src/access/policy.js";
import { AdminService, Source } from "../../../src/gen/hopmq/v1/admin_pb.js";
import type { DirectoryEntry } from "../../../src/gen/hopmq/v1/admin_pb.js";
import { neighboursOf } from "../../../src/topology/topology.js";
import { LISTS, matches, TOPICS } from "../routing.js";
import type { Want } from "../routing.js";
import type { Simulation } from "../simulation.js";
import { targetOf } from "./describe.js";

const { listDirectory, listSubscriptions } = AdminService.method;

/** The declared subscriptions, those on each node's own disk, and the watches that are open. */
export function wantsNow(simulation: Simulation): Want[] {
  const lasting = simulation.history.tenures.filter(({ watcher, ending }) => watcher && !ending);
  return [
    ...simulation.routing.declared,
    ...simulation.inventories().flatMap(({ wants }) => wants),
    ...lasting,
  ];
}

/** Undefined if every node knows just what every other wants, says that it is learned, and has it kept by the neighbours that it trusts. */
export async function disagreement(simulation: Simulation): Promise<string | undefined> {
  const wants = wantsNow(simulation);
  const expected = summarise(
    wants.map((want) => ({ ...want, member: isPlain(want) ? want.node : targetOf(want) })),
  );
  const inventories = simulation.inventories();
  for (const { node, changes } of inventories) {
    const neighbours = neighboursOf(simulation.topology, node);
    const policy = new Policy(simulation.topology, node);
    const behind = inventories.find(
      (other) =>
        neighbours.has(other.node) &&
        !policy.confines(other.node) &&
        other.changes.get(node) !== changes.get(node),
    );
    if (behind) return `${behind.node} has no true copy of the bindings of ${node}.`;

    const { entries } = await simulation.insist(() => simulation.ask(node, listDirectory, {}));
    const known = summarise(entries.flatMap(rowsOf));
    if (known !== expected) return `The directory of ${node} has ${known}, but there is ${expected}.`;

    const { subscriptions, waitingFor } = await simulation.insist(() =>
      simulation.ask(node, listSubscriptions, {}),
    );
    if (subscriptions.some(({ learned }) => !learned))
      return `${node} has not heard from ${waitingFor.join()} that its subscriptions are learned.`;
    // A count would not do: a watch whose client has died unnoticed could stand in for one that has yet to come back.
    const watches = subscriptions
      .filter(({ source }) => source === Source.LIVE)
      .map(({ binding }) => `${binding?.address} ${binding?.where}`)
      .sort();
    const open = wants
      .filter((want) => want.node === node && isWatch(want))
      .map(({ address, where }) => `${address} ${where}`)
      .sort();
    if (watches.join() !== open.join())
      return `${node} has the watches [${watches.join()}], but [${open.join()}] are open.`;
  }
  return undefined;
}

interface Row extends Pick<Want, "address" | "group" | "where"> {
  readonly member: string;
}

function rowsOf({ address, group, where, source, members }: DirectoryEntry): Row[] {
  if (LISTS.includes(address) && source === Source.TOPOLOGY) return [];
  return members.map((member) => ({ address, group, where, member }));
}

/** A node may merge its plain subscriptions, so those are compared by the topics that they match. */
function summarise(rows: readonly Row[]): string {
  const facts = rows.flatMap((row) =>
    isPlain(row)
      ? TOPICS.filter((topic) => matches(row.address, topic)).map((topic) => `${row.member} ${topic}`)
      : [`${row.member} ${row.address} ${row.group} ${row.where}`.trim()],
  );
  return `[${[...new Set(facts)].sort().join("; ")}]`;
}

export function isPlain({ address, group }: Pick<Want, "address" | "group">): boolean {
  return group === "" && !LISTS.includes(address);
}

export function isWatch({ queue }: Pick<Want, "queue">): boolean {
  return queue.startsWith("watch");
}
