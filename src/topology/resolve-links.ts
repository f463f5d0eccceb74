import { quote, withCommas } from "../model/text.js";
import type { DeclaredNode } from "./declare-nodes.js";
import { MAX_LINKS } from "./limits.js";
import type { Located, Place, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import { limitAddresses } from "./resolve-nodes.js";
import type { linkSchema } from "./schema.js";
import type { LinkSettings } from "./topology.js";

type WrittenLink = Written<typeof linkSchema>;
type End = Located<DeclaredNode>;

const DEFAULT_HEARTBEAT_MS = 10_000;
const DEFAULT_FAILOVER_AFTER_MS = 60_000;

/** Gives one link for each pair of ends. Returns nothing when the file passes a limit. */
export function resolveLinks(
  entries: readonly WrittenLink[],
  nodes: ReadonlyMap<string, DeclaredNode>,
  problems: Problems,
): LinkSettings[] | undefined {
  const declared = new Map<string, Located<LinkSettings>>();

  function declare(link: LinkSettings, place: Place): void {
    const { from, to, cost } = link;
    const same = declared.get(`${from} ${to}`);
    const reverse = declared.get(`${to} ${from}`);
    if (from === to)
      return problems.add(place, `${from} is linked to itself.`, "Name another node at one end.");
    if (same) {
      return problems.add(
        place,
        `The link from ${from} to ${to} is repeated from line ${same.place.line}.`,
        "Declare it once.",
      );
    }
    if (reverse && reverse.value.cost !== cost) {
      problems.add(
        place,
        `The link between ${from} and ${to} costs ${cost} here and ${reverse.value.cost} on line ${reverse.place.line}.`,
        "Give both the same cost.",
      );
    }
    if (reverse && reverse.value.backup !== link.backup) {
      problems.add(
        place,
        `The link between ${from} and ${to} is a backup in only one of its declarations, here and on line ${reverse.place.line}.`,
        'Give both the same "backup".',
      );
    }
    declared.set(`${from} ${to}`, { value: link, place });
  }

  let count = 0;
  for (const written of entries) {
    const place = (written.from?.[0] ?? written.to?.[0])?.place;
    count += countNames(written.from) * countNames(written.to);
    if (place && count > MAX_LINKS) {
      problems.add(
        place,
        `There are more than ${withCommas(MAX_LINKS)} links.`,
        "Link the sites through hubs.",
      );
      return undefined;
    }
    const diallers = findEnds(written.from, nodes, problems);
    const dialled = findEnds(written.to, nodes, problems);
    checkDialling(written, dialled, problems);
    for (const from of diallers) {
      for (const to of dialled) declare(resolveLink(written, from.value, to.value), from.place);
    }
  }
  return Array.from(declared.values(), ({ value }) => value);
}

/** At least one, since the other end is expanded even when this one is missing. */
function countNames(end: WrittenLink["from"] = []): number {
  return Math.max(
    1,
    end.reduce((sum, { value }) => sum + value.count, 0),
  );
}

function findEnds(
  end: WrittenLink["from"],
  nodes: ReadonlyMap<string, DeclaredNode>,
  problems: Problems,
): End[] {
  return (end ?? []).flatMap(({ value, place }) => {
    const names = value.expand();
    const unknown = names.find((name) => !nodes.has(name));
    if (unknown !== undefined && problems.wants(place)) {
      const remedy = value.isRange
        ? "Narrow the range, or declare it under nodes."
        : problems.suggest(unknown, nodes.keys(), "Declare it under nodes.");
      problems.add(place, `There is no node ${quote(unknown)}.`, remedy);
    }
    return names.flatMap((name) => nodes.get(name) ?? []).map((node) => ({ value: node, place }));
  });
}

function checkDialling(written: WrittenLink, dialled: readonly End[], problems: Problems): void {
  limitAddresses(written.address, problems);
  if (written.address?.[0] && dialled.length > 1) {
    problems.add(
      written.address[0].place,
      "One address cannot lead to several nodes.",
      'Write a link for each node in "to".',
    );
  }
  if ("address" in written) return;
  for (const { value: node, place } of dialled) {
    if ("address" in node.written) continue;
    problems.add(
      place,
      `${node.name} cannot be dialled, for it has no address.`,
      'Give it one, or swap "from" and "to".',
    );
  }
}

function resolveLink(written: WrittenLink, from: DeclaredNode, to: DeclaredNode): LinkSettings {
  return {
    from: from.name,
    to: to.name,
    // A link with no address is refused. It is kept meanwhile, lest its ends be reported as cut off too.
    addresses: (written.address ?? to.written.address ?? []).map(({ value }) => value),
    cost: written.cost?.value ?? 1,
    backup: written.backup?.value ?? false,
    failoverAfterMs: written.failover_after?.value ?? DEFAULT_FAILOVER_AFTER_MS,
    heartbeatMs: written.heartbeat?.value ?? DEFAULT_HEARTBEAT_MS,
    rateBytesPerSecond: written.rate?.value ?? Infinity,
    compress: written.compress?.value ?? false,
    maxLaneBytes: written.max_lane_bytes?.value ?? Infinity,
    whenFull: written.when_full?.value ?? "hold",
  };
}
