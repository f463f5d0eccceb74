import { Grade } from "../../gen/hopmq/v1/doctor_pb.js";
import type { LinkReport } from "../../link/link.js";
import { plural, someOf } from "../../model/text.js";
import type { Neighbour } from "../../topology/topology.js";
import { MAX_NEIGHBOURS_EXAMINED } from "./limits.js";
import { causeAndRemedy, fault, fine, warning } from "./observation.js";
import type { Observation } from "./observation.js";
import { spokenDuration, spokenEndpoint } from "./spoken.js";

/** What to do about a neighbour that says nothing at all. */
export function remedyForSilence({ name, dial = [] }: Neighbour): string {
  const ports = dial.map(spokenEndpoint).join(" or ");
  return `Check this site's network, that ${name} is running, and that no firewall blocks ${ports}.`;
}

/** A backup is not missed until it is needed. */
export function outOfReach({ name, link }: Neighbour, text: string, remedy: string): Observation {
  // In a call about two nodes, "the node" would be misheard.
  return (link.backup ? warning : fault)("neighbour", text, remedy.replace("that the node", `that ${name}`));
}

/** The links of a running node. Those that are up share a line, as do those that it can only wait for. */
export function judgeLinks(
  reports: readonly LinkReport[],
  neighbours: ReadonlyMap<string, Neighbour>,
): Observation[] {
  const links = reports.flatMap((report) => {
    const neighbour = neighbours.get(report.peer);
    return neighbour ? { report, neighbour } : [];
  });
  const up = links.filter(({ report }) => report.state === "up");
  const awaited = links.filter(({ report, neighbour }) => report.state === "down" && !neighbour.dial);
  const grouped = new Set(awaited.length > 1 ? [...up, ...awaited] : up);
  const singles = links
    .filter((link) => !grouped.has(link))
    .map(({ report, neighbour }) => judgeLink(report, neighbour))
    .sort((a, b) => b.grade - a.grade);
  const observations = singles.slice(0, MAX_NEIGHBOURS_EXAMINED);
  const seeAll = '"hopmq link list" gives the reason for each.';
  const names = (some: typeof links): string => someOf(some.map(({ report }) => report.peer));
  if (singles.length > observations.length) {
    const text = `The node has trouble with ${plural(singles.length - observations.length, "more link")}.`;
    observations.push(warning("neighbour", text, seeAll));
  }
  if (awaited.length > 1) {
    const text = `${names(awaited)} should dial this node, and are not connected.`;
    const remedy = `Run "hopmq doctor" there. If none can connect, check the firewall here. ${seeAll}`;
    const grade = awaited.every(({ report }) => report.backup) ? Grade.WARNING : Grade.FAULT;
    observations.push({ ...fault("neighbour", text, remedy), grade });
  }
  if (up.length > 0)
    observations.push(
      fine(
        "neighbour",
        up.length === 1 ? `The link to ${names(up)} is up.` : `The links to ${names(up)} are up.`,
      ),
    );
  return links.length > 0 ? observations : [NO_NEIGHBOURS];
}

export const NO_NEIGHBOURS = fine("neighbour", "The topology gives it no neighbours.");

function judgeLink({ peer, state, reason, sinceMs, backup }: LinkReport, neighbour: Neighbour): Observation {
  const lasted = `The ${backup ? "backup " : ""}link to ${peer} has been ${state} for ${spokenDuration(sinceMs)}.`;
  if (state === "paused")
    return warning("neighbour", lasted, 'Run "hopmq link resume" at the end where an operator paused it.');
  const otherwise = neighbour.dial
    ? remedyForSilence(neighbour)
    : `It is ${peer} that dials, so run "hopmq doctor" there, and check the firewall here.`;
  return outOfReach(neighbour, ...causeAndRemedy(`${lasted} ${reason}`, otherwise));
}
