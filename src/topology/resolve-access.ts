import { matches } from "../model/node-pattern.js";
import { quote, withCommas } from "../model/text.js";
import type { accessSchema, grantsSchema } from "./access-schema.js";
import { MAX_ACCESS_NAMES, MAX_ROUTE_PATTERNS } from "./limits.js";
import { parseNodeNames } from "./node-names.js";
import type { Located, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import type { AccessRules, Grants, Holders } from "./topology.js";

type WrittenGrants = Written<typeof grantsSchema>;
type Entries = readonly (readonly [Located<string>, WrittenGrants])[];

/** What the file declares. `nodes` is undefined where it may not name them all. */
interface Declared {
  readonly nodes: ReadonlyMap<string, unknown> | undefined;
  readonly rules: ReadonlyMap<string, unknown>;
}

/** Reads `access`. A right that names nothing is a mistake, since the one that was meant is then missing. */
export function resolveAccess(
  { nodes = [], clients = [] }: Written<typeof accessSchema>,
  declared: Declared,
  problems: Problems,
): AccessRules {
  const demandNode = nodeChecker(declared.nodes, problems);
  for (const [, { send = [], receive = [] }] of [...nodes, ...clients]) {
    for (const { value, place } of [...send, ...receive]) {
      const [, node] = value.split("@");
      if (node !== undefined && !node.includes("{")) demandNode({ value: node, place });
      const [, rule] = /^rule:([^*{]+)$/.exec(value) ?? [];
      if (rule !== undefined && !declared.rules.has(rule))
        problems.addUndeclared("rule", { value: rule, place }, declared.rules.keys());
    }
  }
  for (const [, { send, publish, subscribe, receive, bind }] of nodes) {
    for (const { value, place } of [send, publish, subscribe, receive, bind].flatMap((each) => each ?? []))
      if (value.includes("{client}"))
        problems.add(place, "A node's right cannot depend on the client.", "Write * for {client}.");
  }
  return { nodes: holdersOf(nodes, demandNode, problems), clients: holdersOf(clients, () => {}, problems) };
}

/** Every entry that names it. Their rights add up. */
export function grantsOf({ named, patterns }: Holders, name: string): Grants[] {
  const matching = patterns.flatMap(([pattern, grants]) => (matches(pattern, name) ? [grants] : []));
  return [...(named.get(name) ?? []), ...matching];
}

function holdersOf(
  entries: Entries,
  demandKnown: (name: Located<string>) => void,
  problems: Problems,
): Holders {
  const holders = { named: new Map<string, Grants[]>(), patterns: [] as [string, Grants][] };
  const denials: Located<string[]>[] = [];
  let count = 0;
  for (const [{ value: key, place }, written] of entries) {
    const range = key.includes("*") ? undefined : parseNodeNames(key);
    if ((count += range?.count ?? 0) > MAX_ACCESS_NAMES || holders.patterns.length === MAX_ROUTE_PATTERNS) {
      const most = `${withCommas(MAX_ACCESS_NAMES)} names or ${withCommas(MAX_ROUTE_PATTERNS)} patterns`;
      problems.add(place, `There are over ${most} here.`, "Use wider patterns.");
      break;
    }
    const grants = readGrants(written);
    const names = range?.expand() ?? [];
    if (!range) holders.patterns.push([key, grants]);
    for (const name of names) holders.named.set(name, [...(holders.named.get(name) ?? []), grants]);
    for (const value of range ? names : [key]) demandKnown({ value, place });
    if (written.admin?.value === false) denials.push({ value: names, place: written.admin.place });
  }
  for (const { value: names, place } of denials) {
    const admin = names.find((name) => grantsOf(holders, name).some((grants) => grants.admin));
    if (admin !== undefined)
      problems.add(
        place,
        `Another entry gives ${admin} admin, and rights only add up.`,
        "Narrow that entry.",
      );
  }
  return holders;
}

function readGrants({ send, publish, subscribe, receive, bind, admin }: WrittenGrants): Grants {
  const texts = (written: readonly Located<string>[] = []): string[] => written.map(({ value }) => value);
  return {
    send: texts(send),
    publish: texts(publish),
    subscribe: texts(subscribe),
    receive: texts(receive),
    bind: texts(bind),
    admin: admin?.value ?? false,
  };
}

function nodeChecker(nodes: Declared["nodes"], problems: Problems): (name: Located<string>) => void {
  const patterns = new Set<string>();
  return ({ value, place }) => {
    if (!nodes || nodes.has(value) || patterns.has(value) || !problems.wants(place)) return;
    if (!value.includes("*")) {
      problems.addUndeclared("node", { value, place }, nodes.keys());
    } else if (patterns.size >= MAX_ROUTE_PATTERNS) {
      problems.add(place, `There are over ${withCommas(MAX_ROUTE_PATTERNS)} node patterns.`, "Use fewer.");
    } else if ([...nodes.keys()].some((node) => matches(value, node))) patterns.add(value);
    else problems.add(place, `No node matches ${quote(value)}.`, "Check the pattern.");
  };
}
