import { DEAD_LETTERS } from "../../../src/model/names.js";
import { neighboursOf } from "../../../src/topology/topology.js";
import type { Place, Publication, Send, Tenure } from "../history.js";
import { matches, passes } from "../routing.js";
import type { Want } from "../routing.js";
import type { Simulation } from "../simulation.js";
import { targetOf } from "./describe.js";
import { isPlain, isWatch } from "./directories.js";
import { keepersOf } from "./excuses.js";
import { groupBy } from "./group-by.js";

/** Who a publication is for. Between `must` and `may` lie those who were coming or going at the time. */
export interface Audience {
  /** A place with a group stands for one copy anywhere in that group. */
  readonly must: readonly Want[];
  readonly may: readonly (Want & { readonly askedAtMs?: number })[];
  /** The nodes that it may travel to. A plain subscription's filter is applied only there. */
  readonly nodes: ReadonlySet<string>;
}

export function audienceOf(simulation: Simulation, publication: Publication): Audience {
  const { history, routing } = simulation;
  const { reach, facts, last, undisturbed, answer } = publication;
  const named = Array.from(reach.queues, (name): Want => {
    const [queue = "", node = ""] = name.split("@");
    return { queue, node, address: name, group: "", where: "" };
  });
  const isReached = ({ address }: Want) =>
    reach.lists.includes(address) || reach.topics.some((topic) => matches(address, topic));
  const accepts = ({ where }: Want) => passes(where, facts);

  const fixed = [...named, ...(last ? history.lastWants : routing.declared).filter(isReached)];
  const changing = last ? [] : history.tenures.filter(isReached);
  const announced = changing.filter(({ askedAtMs }) => askedAtMs <= (answer?.atMs ?? Infinity));
  // A watch misses what comes while its client is cut off, which it may take a long time to notice.
  const isCutOff = ({ queue }: Want) =>
    history.tenures.some((tenure) => tenure.queue === queue && history.harmed.has(tenure.watcher ?? ""));
  const certain = [
    ...fixed.filter((want) => !isWatch(want) || (undisturbed && !isCutOff(want))),
    ...changing.filter((tenure) => wasKnown(simulation, tenure, publication) && lasted(tenure, publication)),
  ];
  const possible: Audience["may"] = [
    ...fixed,
    ...changing.filter((tenure) => mayHaveMet(simulation, tenure, publication)),
  ];
  return {
    must: certain.filter(accepts),
    may: possible.filter(accepts),
    nodes: new Set(
      [...fixed, ...announced].filter((want) => isPlain(want) || accepts(want)).map(({ node }) => node),
    ),
  };
}

/** A publication as each queue that got it saw it. */
export function copiesOf(publication: Publication): Send[] {
  const delivered = publication.receipts.filter(({ queue }) => queue !== DEAD_LETTERS);
  return Array.from(groupBy(delivered, targetOf).values(), ([first]) => copyFor(publication, first as Place));
}

export function copyFor(publication: Publication, { node, queue }: Place): Send {
  const receipts = publication.receipts.filter((receipt) => receipt.node === node && receipt.queue === queue);
  return { ...publication, node, queue, receipts };
}

/** Whether the origin had to know of it, and its own node had to keep it. */
function wasKnown({ history, topology }: Simulation, tenure: Tenure, publication: Publication): boolean {
  const { node, askedAtMs, granted, learnedAtMs = Infinity } = tenure;
  const { origin, sentAtMs, answer } = publication;
  if (!granted || (origin === node ? granted.atMs : learnedAtMs) > sentAtMs) return false;
  return history.replacements.every((replacement) => {
    const { atMs } = replacement;
    // A node knows less after the loss of its disk, until it has had its links up.
    if (replacement.node === origin && atMs <= (answer?.atMs ?? Infinity)) return false;
    if (replacement.node !== node) return true;
    if (atMs < askedAtMs) return granted.changed;
    // It takes messages from a neighbour as soon as it has that one's copy.
    return (
      granted.atMs < atMs && keepersOf(history, replacement).length === neighboursOf(topology, node).size
    );
  });
}

/** The origin names the members of lists and groups. A plain subscription has to be there when the message arrives. */
function lasted(tenure: Tenure, { serial, answer }: Publication): boolean {
  const { ending } = tenure;
  if (!ending) return true;
  return (answer?.atMs ?? Infinity) < ending.atMs && !(isPlain(tenure) && ending.underway.has(serial));
}

function mayHaveMet({ history }: Simulation, tenure: Tenure, publication: Publication): boolean {
  const { node, askedAtMs, ended } = tenure;
  const { origin, sentAtMs, answer } = publication;
  const decidedAtOrigin = !isPlain(tenure) || origin === node;
  if (decidedAtOrigin && askedAtMs > (answer?.atMs ?? Infinity)) return false;
  // Another node goes on naming a member until it has heard of the end.
  if (!ended || ended.atMs > sentAtMs || (!isPlain(tenure) && origin !== node)) return true;
  return history.replacements.some((replacement) => replacement.node === node);
}
