import { LinkState } from "../../gen/hopmq/v1/admin_pb.js";
import { Presence, Severity } from "../../gen/hopmq/v1/status_pb.js";
import type { Backlog, NodeReport } from "../../gen/hopmq/v1/status_pb.js";
import { CutOff } from "../../link/signals/errands.js";
import { MAX_SKEW_MS } from "../../link/skew.js";
import { groupBy } from "../../model/group-by.js";
import { plural, someOf } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { linkName } from "../../routing/graph.js";
import { EXPIRY_WARNING_MS } from "../../transport/tls/limits.js";
import type { Sight } from "./desk.js";
import { waitOf } from "./report.js";

const { WARNING, CRITICAL } = Severity;

/** Within one severity, causes come before what follows from them. */
const KINDS = [
  "offline",
  "silent",
  "stalled",
  "disk",
  "damage",
  "certificate",
  "link",
  "full",
  "waiting",
  "unread",
  "dead-letters",
  "topology",
  "clock",
  "refusing",
] as const;

/**
 * The shares of its capacity at which a node's disk is trouble. It refuses the send that would take it into its last
 * tenth, so one that is full stays just short of that.
 */
export const DISK_WARNING = 0.8;
export const DISK_CRITICAL = 0.88;

const EXPIRY_CRITICAL_MS = 7 * 86_400_000;

/** status.proto describes it. */
export interface Trouble {
  readonly severity: Severity;
  readonly kind: (typeof KINDS)[number];
  readonly nodes: string[];
  readonly text: string;
  readonly subject?: string;
  readonly ageMs?: number;
  /** Orders those of one kind: the higher, the sooner. */
  readonly weight?: number;
}

export interface Standards {
  /** How long a message may wait. */
  readonly patienceMs: number;
  /** What every node should have, unless each has a file of its own. */
  readonly topology: { readonly node: string; readonly digest: string } | undefined;
}

type Reported = Sight & { readonly report: NodeReport };

/** What needs an operator, the gravest first. */
export function troublesOf(sights: readonly Sight[], { patienceMs, topology }: Standards): Trouble[] {
  const reported = sights.filter((sight): sight is Reported => sight.report !== undefined);
  const online = reported.filter(({ presence }) => presence === Presence.ONLINE);
  const ofNodes = reported.flatMap((sight) =>
    [...ofStore(sight), ...ofCertificate(sight), ...ofQueues(sight, patienceMs)].map((trouble) => ({
      ...trouble,
      nodes: [sight.name],
      ageMs: sight.ageMs,
    })),
  );
  return [
    ...ofAbsent(sights, online),
    ...ofLinks(online, sights),
    ...ofNodes,
    ...ofClocks(online),
    ...(topology ? ofTopologies(online, topology) : []),
  ].sort(
    (a, b) =>
      b.severity - a.severity ||
      KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) ||
      (b.weight ?? 0) - (a.weight ?? 0),
  );
}

type Finding = Omit<Trouble, "nodes">;

/** All that are behind one link are one trouble. */
function ofAbsent(sights: readonly Sight[], online: readonly Reported[]): Trouble[] {
  const causeOf = ({ presence, failure }: Sight): string =>
    failure instanceof CutOff ? linkName(failure.link.from, failure.link.to) : `${presence}/${failure?.code}`;
  const absent = sights.filter(({ presence }) => presence !== Presence.ONLINE);
  return groupBy(absent, causeOf).map((group): Trouble => {
    const [{ presence, failure }] = group;
    const nodes = group.map(({ name }) => name);
    const [who, weight] = [someOf(nodes), nodes.length];
    if (presence === Presence.SILENT) {
      // A question that left before a link went down stays open until its time is up.
      const though = isAnyLinkDown(online, new Set(nodes)) ? "" : ", though no link is known to be down";
      const text = `No answer from ${who}${though}. A node may be frozen, or a line slow.`;
      return { severity: CRITICAL, kind: "silent", nodes, text };
    }
    if (presence === Presence.REFUSING)
      return {
        severity: WARNING,
        kind: "refusing",
        nodes,
        text: `No report from ${who}. ${failure?.message}`,
      };
    const cause = failure instanceof CutOff ? failure.explanation : failure?.message;
    return { severity: CRITICAL, kind: "offline", nodes, weight, text: `${who} cannot be reached. ${cause}` };
  });
}

function isAnyLinkDown(online: readonly Reported[], peers: ReadonlySet<string>): boolean {
  return online.some(({ report }) =>
    report.links.some(({ link }) => link?.state === LinkState.DOWN && peers.has(link.peer)),
  );
}

/** Each link once, and none that is why a node is offline. */
function ofLinks(online: readonly Reported[], sights: readonly Sight[]): Trouble[] {
  const told = new Set(
    sights.flatMap(({ failure }) =>
      failure instanceof CutOff ? linkName(failure.link.from, failure.link.to) : [],
    ),
  );
  const offline = new Set(
    sights.filter(({ presence }) => presence === Presence.OFFLINE).map(({ name }) => name),
  );
  const troubles: Trouble[] = [];
  for (const { name, report, ageMs } of online) {
    for (const { peer, state, reason, sinceMs, backup } of report.links.flatMap(({ link }) => link ?? [])) {
      if (state === LinkState.UP || offline.has(peer) || told.has(linkName(name, peer))) continue;
      told.add(linkName(name, peer));
      const link = `The ${backup ? "backup " : ""}link from ${name} to ${peer}`;
      const text = `${link} has been ${LinkState[state]?.toLowerCase()} for ${formatDuration(Number(sinceMs))}. ${reason}`;
      const grade =
        state === LinkState.STALLED
          ? ({ severity: CRITICAL, kind: "stalled" } as const)
          : ({ severity: WARNING, kind: "link" } as const);
      troubles.push({ ...grade, nodes: [name], subject: peer, text, ageMs, weight: Number(sinceMs) });
    }
  }
  return troubles;
}

function* ofStore({ name, report }: Reported): Iterable<Finding> {
  const [held, capacity, letters] = [
    Number(report.heldBytes),
    Number(report.capacityBytes),
    Number(report.deadLetters),
  ];
  const share = capacity === 0 ? 1 : held / capacity;
  if (share >= DISK_WARNING) {
    const fullness = `${name} is ${Math.floor(100 * share)}% full, with ${formatSize(held)} of ${formatSize(capacity)}`;
    const text = `${fullness}. Let its queues drain, or give it more room.`;
    yield { severity: share >= DISK_CRITICAL ? CRITICAL : WARNING, kind: "disk", text, weight: share };
  }
  if (report.damage > 0) {
    const text = `${name} has found damage in its store. Check its disk, and see "hopmq status --at ${name}".`;
    yield { severity: WARNING, kind: "damage", text };
  }
  if (letters > 0) {
    const text = `${name} has ${plural(letters, "dead letter")}. "hopmq dead-letter list --at ${name}" says why.`;
    yield { severity: WARNING, kind: "dead-letters", text, weight: letters };
  }
}

function* ofCertificate({ name, report, ageMs }: Reported): Iterable<Finding> {
  const leftMs = Number(report.certificateLeftMs ?? Infinity) - ageMs;
  if (leftMs > EXPIRY_WARNING_MS) return;
  const when = leftMs > 0 ? `expires in ${formatDuration(leftMs)}` : `expired ${formatDuration(-leftMs)} ago`;
  const text = `The certificate of ${name}, or that of its authority, ${when}. Replace it.`;
  yield {
    severity: leftMs < EXPIRY_CRITICAL_MS ? CRITICAL : WARNING,
    kind: "certificate",
    text,
    weight: -leftMs,
  };
}

function* ofQueues({ report }: Reported, patienceMs: number): Iterable<Finding> {
  const backlogs: Backlog[] = [...report.queues, ...report.links.flatMap(({ backlog }) => backlog ?? [])];
  for (const backlog of backlogs) {
    const { queue, reason, unread, full, notDue } = backlog;
    const waitedMs = waitOf(backlog);
    if (!queue || (!full && (notDue || waitedMs < patienceMs))) continue;
    const holds = `${queue.name} holds ${plural(Number(queue.depth), "message")}`;
    const text = `${holds}, the oldest for ${formatDuration(Number(queue.oldestMs ?? 0))}. ${reason}`;
    const kind = full ? "full" : unread ? "unread" : "waiting";
    yield { severity: WARNING, kind, subject: queue.name, text, weight: waitedMs };
  }
}

/** Against the middle one, since the clock that is wrong may be that of the node that asks. */
function ofClocks(online: readonly Reported[]): Trouble[] {
  const usualMs = online.length > 1 ? medianOf(online.map(({ skewMs }) => skewMs)) : 0;
  return online.flatMap(({ name, skewMs, roundTripMs, ageMs }): Trouble[] => {
    const offMs = Math.abs(skewMs - usualMs);
    if (offMs - roundTripMs / 2 < MAX_SKEW_MS) return [];
    const fault = `The clock of ${name} is ${formatDuration(Math.round(offMs / 1000) * 1000)} ${skewMs > usualMs ? "ahead of" : "behind"} the others`;
    const text = `${fault}. Set it: schedules, certificates and the times in logs depend on it.`;
    return [{ severity: WARNING, kind: "clock", nodes: [name], text, ageMs, weight: offMs }];
  });
}

/** Of two in the middle it takes the nearer to 0, so that a tie goes to the node that asks. */
function medianOf(skewsMs: readonly number[]): number {
  const sorted = skewsMs.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  const [lower = 0, upper = 0] = [sorted[Math.floor(middle)], sorted[Math.ceil(middle)]];
  return Math.abs(lower) <= Math.abs(upper) ? lower : upper;
}

function ofTopologies(online: readonly Reported[], ours: NonNullable<Standards["topology"]>): Trouble[] {
  const differing = online.filter(({ report }) => report.topologyDigest !== ours.digest);
  return groupBy(differing, ({ report }) => report.topologyDigest).map((group) => {
    const [{ report }] = group;
    const nodes = group.map(({ name }) => name);
    const text = `The topology is ${report.topologyDigest} at ${someOf(nodes)}, but ${ours.digest} at ${ours.node}. Give them the same file.`;
    return { severity: WARNING, kind: "topology", nodes, text, weight: nodes.length };
  });
}
