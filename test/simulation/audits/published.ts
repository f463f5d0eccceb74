import { DEAD_LETTERS } from "../../../src/model/names.js";
import { neighboursOf } from "../../../src/topology/topology.js";
import type { Place, Publication, Receipt } from "../history.js";
import type { Count } from "../inventory.js";
import { GROUP_QUEUES, keepsLatest } from "../routing.js";
import type { Want } from "../routing.js";
import type { Audit, Simulation } from "../simulation.js";
import { mayAnswer, total } from "./accounted.js";
import { audienceOf, copiesOf, copyFor } from "./audience.js";
import type { Audience } from "./audience.js";
import { describe, targetOf } from "./describe.js";
import { isWatch } from "./directories.js";
import { wasDestroyed } from "./excuses.js";
import { groupBy } from "./group-by.js";

interface Judged extends Audience {
  readonly publication: Publication;
}

/** A copy that did not come, and every place where it might have been counted. */
interface Miss {
  readonly publication: Publication;
  readonly places: readonly Place[];
}

/**
 * A message for many reaches every queue that must get it, and one of each group, or else it is a dead letter or
 * is counted. No queue gets what it did not want, and no count is higher than what is missing.
 */
export const published: Audit = (simulation) => {
  const { history } = simulation;
  const all = history.publications.map((publication) => ({
    publication,
    ...audienceOf(simulation, publication),
  }));
  for (const judged of all) judge(simulation, judged);
  const counts = simulation.inventories().flatMap((inventory) => inventory.counts);
  const accepted = all.filter(({ publication }) => publication.answer?.id);
  const misses = accepted.flatMap((judged) => missesOf(simulation, judged));
  const forgotten = history.replacements.flatMap(({ before }) => before.counts);
  for (const [, own] of groupBy(misses, ({ places }) => places.map(targetOf).join())) {
    demandCounted(simulation, own, [...counts, ...forgotten]);
  }
  if (history.replacements.length === 0 && all.length > 0) balance(simulation, accepted, counts);
};

function judge(simulation: Simulation, judged: Judged): void {
  const { publication, must, may, nodes } = judged;
  const { answer, receipts, reach, address } = publication;
  const report = (kind: string, text: string) =>
    simulation.violation(kind, `${text}: ${describe(publication)}`);
  const leadsNowhere = reach.queues.size + reach.topics.length + reach.lists.length === 0;
  const unknown = answer?.refusal === "NOT_FOUND" && address === "list:club" && must.length === 0;
  const unmatched = answer?.refusal === "NO_MATCH" && leadsNowhere;
  if (!unknown && !unmatched && !mayAnswer(simulation, publication)) report("refused", "For no cause");
  if (answer?.id && leadsNowhere) report("misrouted", "No case of its rule matches");

  const least = new Set(must.filter(({ group }) => group === "").map(({ node }) => node)).size;
  const { recipients = least } = answer ?? {};
  if (recipients < least || recipients > nodes.size) report("misrouted", `It had ${recipients} recipients`);

  for (const copy of copiesOf(publication)) {
    const wasWanted = ({ askedAtMs = 0, ...place }: Audience["may"][number]) =>
      targetOf(place) === targetOf(copy) && copy.receipts.every(({ atMs }) => askedAtMs <= atMs);
    if (!may.some(wasWanted)) report("unwanted", `${targetOf(copy)} did not want it`);
  }
  const inGroups = receipts.filter(({ queue }) => GROUP_QUEUES.includes(queue));
  for (const [, copies] of groupBy(inGroups, ({ id, queue }) => `${id} ${queue}`)) {
    if (new Set(copies.map(targetOf)).size > 1) report("doubled", "Two members of a group got it");
  }
  if (!receipts.every((receipt) => hasCause(simulation, judged, receipt)))
    report("misrouted", "It is a dead letter for no cause");
}

function hasCause(
  { topology, history }: Simulation,
  { publication, may }: Judged,
  receipt: Receipt,
): boolean {
  const { node, queue, reason } = receipt;
  if (queue !== DEAD_LETTERS) return !reason && publication.bytes <= largestAt(node);
  const here = may.filter((want) => want.node === node && !isWatch(want));
  if (reason === "TOO_LARGE") return here.length > 0 && publication.bytes > largestAt(node);
  if (reason !== "QUEUE_FULL") return reason === "HOP_LIMIT" && history.rerouted;
  const links = Array.from(neighboursOf(topology, node).values(), ({ link }) => link);
  const queues = here.flatMap((want) => topology.nodes.get(node)?.queues.get(want.queue) ?? []);
  return [
    ...links.filter(({ maxLaneBytes }) => maxLaneBytes < Infinity),
    ...queues.filter(({ maxDepth, maxBytes }) => Math.min(maxDepth, maxBytes) < Infinity),
  ].some(({ whenFull }) => whenFull !== "drop-oldest");

  function largestAt(name: string): number {
    return topology.nodes.get(name)?.maxMessageBytes ?? Infinity;
  }
}

/** The copies that had to come and did not, less those that a dead letter or a destroyed disk explains. */
function missesOf(simulation: Simulation, { publication, must, may }: Judged): Miss[] {
  const keyOf = (want: Want) => want.group || targetOf(want);
  return [...new Set(must.map(keyOf))]
    .map((key) => new Map(may.filter((want) => keyOf(want) === key).map((want) => [targetOf(want), want])))
    .map((places) => ({ publication, places: [...places.values()] }))
    .filter(({ places }) => !places.some((place) => isExplained(simulation, publication, place)));
}

function isExplained(simulation: Simulation, publication: Publication, place: Place): boolean {
  const { history, topology, wiretap } = simulation;
  const copy = copyFor(publication, place);
  if (copy.receipts.some(({ ack }) => ack !== "none") || wasDestroyed(history, copy)) return true;
  if (isWatch(place) && publication.bytes > (topology.nodes.get(place.node)?.maxMessageBytes ?? Infinity))
    return true;
  const standsIn = ({ id, node, leg, reason, reasonText }: Receipt): boolean =>
    leg === "stopped"
      ? place.node !== publication.origin &&
        // An earlier copy may have been lost on the last link, and been sent again by another way.
        wiretap.crossingsOf(id).findLast(({ nodes, trip }) => nodes.includes(place.node) && !trip?.hasFailed)
          ?.to !== place.node
      : node === place.node && (reason === "TOO_LARGE" || reasonText.startsWith(targetOf(place)));
  return publication.receipts.some((letter) => letter.reason && letter.ack !== "none" && standsIn(letter));
}

/** Counts have no names, so only totals can be compared. But the last of a topic is never merely superseded. */
function demandCounted(simulation: Simulation, misses: readonly Miss[], counts: readonly Count[]): void {
  const places = misses[0]?.places ?? [];
  const shared = places.map(({ node }) => `*@${node}`);
  const own = counts.filter(({ queue }) => [...shared, ...places.map(targetOf)].includes(queue));
  const lostVoids = shared.reduce((sum, queue) => sum + simulation.wiretap.voidsLostTo(queue), 0);
  const counted = (...reasons: string[]) =>
    lostVoids + total(own.filter(({ reason }) => reasons.includes(reason)));
  const irreplaceable = misses.filter(({ publication }) => !hasSuccessor(simulation, publication));
  // The counts of a watch end with it.
  const unexplained = places.some(isWatch) ? [] : misses;
  for (const [some, most] of [
    [irreplaceable, counted("dropped", "purged")],
    [unexplained, counted("dropped", "purged", "superseded")],
  ] as const) {
    if (some.length <= most) continue;
    const examples = some.slice(0, 3).map(({ publication }) => describe(publication));
    const text = `${places.map(targetOf).join(" or ")} misses ${some.length} and has counted ${most}`;
    return simulation.violation("lost", `${text}, among them ${examples.join(", ")}`);
  }
}

function hasSuccessor({ history }: Simulation, older: Publication): boolean {
  const topicOf = ({ reach: { topics, queues } }: Publication) =>
    topics.length === 1 && queues.size === 0 ? topics.find(keepsLatest) : undefined;
  return (
    topicOf(older) !== undefined &&
    history.publications.some(
      (newer) =>
        mayFollow(newer, older) &&
        (newer.answer?.id ?? newer.answer?.refusal === "OUTCOME_UNKNOWN") &&
        newer.origin === older.origin &&
        newer.priority === older.priority &&
        topicOf(newer) === topicOf(older),
    )
  );
}

/** The library gathers the sends of one tick by address, so between addresses only the ids tell. */
function mayFollow(newer: Publication, older: Publication): boolean {
  const [[, run, counter], [, olderRun, olderCounter]] = [partsOfId(newer), partsOfId(older)];
  if (run === olderRun) return Number(counter) > Number(olderCounter);
  return newer.address === older.address
    ? newer.serial > older.serial
    : (newer.answer?.atMs ?? 0) >= (older.answer?.atMs ?? 0);
}

function partsOfId({ answer }: Publication): string[] {
  return answer?.id?.split(".") ?? [];
}

/** With every disk kept, each node that a message set out for has either seen it or counted it, and not both. */
function balance(simulation: Simulation, accepted: readonly Judged[], counts: readonly Count[]): void {
  let [least, most] = [0, 0];
  for (const { publication, may } of accepted) {
    const { receipts, answer } = publication;
    const legs = Math.max(1, answer?.recipients ?? 0);
    const seenAt = new Set(receipts.filter(({ leg }) => leg === "ended").map(({ node }) => node));
    const stopped = receipts.filter(({ leg }) => leg === "stopped").length;
    most += legs - seenAt.size;
    least += Math.max(
      0,
      legs - new Set([...seenAt, ...may.filter(isWatch).map(({ node }) => node)]).size - stopped,
    );
  }
  const shared = total(counts.filter(({ queue }) => queue.startsWith("*@")));
  const places = groupBy(
    accepted.flatMap(({ publication, may }) => may.map((place) => copyFor(publication, place))),
    targetOf,
  );
  let removed = 0;
  for (const [place, copies] of places) {
    const counted = total(counts.filter(({ queue }) => queue === place));
    const unconsumed = copies.filter(({ receipts }) => receipts.every(({ ack }) => ack !== "confirmed"));
    const missing = new Set(unconsumed.map(({ serial }) => serial)).size;
    if (counted > missing)
      simulation.violation("miscounted", `${place} has counted ${counted}, but misses only ${missing}.`);
    removed += counted;
  }
  const lostVoids = simulation.sites.reduce(
    (sum, { node }) => sum + simulation.wiretap.voidsLostTo(`*@${node}`),
    0,
  );
  if (shared > most || shared + removed + lostVoids < least) {
    const counted = `${shared} on their way and ${removed} in queues`;
    simulation.violation(
      "miscounted",
      `From ${least} to ${most} copies reached no queue, but the counts are ${counted}.`,
    );
  }
}
