import { formatAddress } from "../model/address.js";
import type { Address } from "../model/address.js";
import { MAX_ADDRESS_DEPTH } from "../model/limits.js";
import { matches } from "../model/node-pattern.js";
import { quote, withCommas } from "../model/text.js";
import type { Compile } from "./compile-expressions.js";
import { MAX_CASES, MAX_ROUTE_PATTERNS } from "./limits.js";
import type { Located, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import type { fileSchema } from "./schema.js";
import { DEFAULT_SERVICE } from "./topology.js";
import type { Rule, ServiceSettings, TopicSettings, Topology } from "./topology.js";

type WrittenFile = Written<typeof fileSchema>;

/** By `list:NAME` or `rule:NAME`, every address that it may lead to directly. */
type Leads = ReadonlyMap<string, readonly Located<Address>[]>;

/**
 * Reads the lists, rules, services and topics, and demands that every address in them leads somewhere, and ends.
 * `nodes` is undefined where the file may not name them all.
 */
export function resolveAddresses(
  file: WrittenFile,
  nodes: ReadonlyMap<string, unknown> | undefined,
  compile: Compile,
  problems: Problems,
): Pick<Topology, "lists" | "rules" | "services" | "topics"> {
  const leads = new Map<string, Located<Address>[]>();
  const note = (holder: string, written: readonly Located<Address>[] = []): Address[] => {
    const single = written.flatMap(({ value, place }) =>
      (value.kind === "several" ? value.addresses : [value]).map((each) => ({ value: each, place })),
    );
    const known = leads.get(holder) ?? [];
    for (const each of single) known.push(each);
    leads.set(holder, known);
    return single.map(({ value }) => value);
  };

  const lists = new Map(
    file.lists?.map(([{ value: name }, members]) => [name, note(`list:${name}`, members)]),
  );
  const rules = new Map<string, Rule>();
  let count = 0;
  for (const [{ value: name, place }, { match, cases = [], otherwise }] of file.rules ?? []) {
    if ((count += cases.length) > MAX_CASES) {
      problems.add(
        place,
        `The rules have over ${withCommas(MAX_CASES)} cases between them.`,
        "Use topics for some.",
      );
    }
    rules.set(name, {
      match: match?.value ?? "first",
      cases: cases.flatMap(({ where, to }) => {
        const [expression, addresses] = [compile(where), note(`rule:${name}`, to)];
        return expression ? [{ where: expression, to: addresses }] : [];
      }),
      otherwise: note(`rule:${name}`, otherwise),
    });
  }
  checkDepths(leads, problems);
  for (const [{ value: name }, { to }] of file.schedules ?? []) note(`schedule:${name}`, to);
  checkNames(leads, nodes, { list: lists, rule: rules }, problems);
  return { lists, rules, services: resolveServices(file), topics: resolveTopics(file) };
}

function resolveServices({ services = [] }: WrittenFile): Map<string, ServiceSettings> {
  return new Map(
    services.map(([{ value: name }, { affinity, prefer }]) => [
      name,
      {
        affinity: affinity?.value ?? DEFAULT_SERVICE.affinity,
        prefer: prefer?.value ?? DEFAULT_SERVICE.prefer,
      },
    ]),
  );
}

function resolveTopics({ topics = [] }: WrittenFile): Map<string, TopicSettings> {
  return new Map(
    topics.map(([{ value: pattern }, { keep, priority }]) => [
      pattern,
      { ...(keep && { keep: keep.value }), ...(priority && { priority: priority.value }) },
    ]),
  );
}

function checkNames(
  leads: Leads,
  nodes: ReadonlyMap<string, unknown> | undefined,
  declared: Record<"list" | "rule", ReadonlyMap<string, unknown>>,
  problems: Problems,
): void {
  const patterns = new Set<string>();
  for (const { value: address, place } of [...leads.values()].flat()) {
    if (!problems.wants(place)) continue;
    if (nodes && address.kind === "queue" && address.node !== undefined && !nodes.has(address.node)) {
      problems.addUndeclared("node", { value: address.node, place }, nodes.keys());
    } else if (
      (address.kind === "list" || address.kind === "rule") &&
      !declared[address.kind].has(address.name)
    ) {
      problems.addUndeclared(address.kind, { value: address.name, place }, declared[address.kind].keys());
    } else if (address.kind === "wildcard" && !patterns.has(address.nodes)) {
      if (patterns.add(address.nodes).size > MAX_ROUTE_PATTERNS) {
        return problems.add(
          place,
          `There are over ${withCommas(MAX_ROUTE_PATTERNS)} node patterns.`,
          "Use fewer.",
        );
      }
      if (!nodes || [...nodes.keys()].some((node) => matches(address.nodes, node))) continue;
      problems.add(place, `No node matches ${quote(address.nodes)}.`, "Check the pattern.");
    }
  }
}

function checkDepths(leads: Leads, problems: Problems): void {
  const depths = new Map<string, number>();
  /** How many lists and rules the longest chain from `holder` has. `trail` is the chain that led to it. */
  const measure = (holder: string, trail: readonly string[]): number => {
    const chain = [...trail, holder];
    let depth = 1;
    for (const { value, place } of leads.get(holder) ?? []) {
      const next = formatAddress(value);
      if (!leads.has(next)) continue;
      if (chain.includes(next)) {
        const circle = [...chain.slice(chain.indexOf(next)), next].join(" -> ");
        problems.add(place, `This leads round in a circle: ${circle}.`, "Take one of them out.");
        continue;
      }
      const below = depths.get(next) ?? (chain.length < MAX_ADDRESS_DEPTH ? measure(next, chain) : 1);
      if (chain.length + below <= MAX_ADDRESS_DEPTH) depth = Math.max(depth, 1 + below);
      else
        problems.add(
          place,
          `${chain[0]} leads through over ${MAX_ADDRESS_DEPTH} lists and rules.`,
          "Merge some.",
        );
    }
    depths.set(holder, depth);
    return depth;
  };
  for (const holder of leads.keys()) if (!depths.has(holder)) measure(holder, []);
}
