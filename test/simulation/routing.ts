import type { Dice } from "./dice.js";

// What addresses mean, as docs/routing.md says it. It shares no code with the node, so it can judge it.

/** The queues of plain subscriptions and of lists. */
export const SHARED_QUEUES = ["s", "t"];
/** Each is used only by the group of the same name, so that a group's copies can be counted. */
export const GROUP_QUEUES = ["g", "h"];

export const TOPICS = ["k.a", "k.c", "x.a", "x.b", "x.a.b", "x", "k.b", "y.a"];
export const PATTERNS = ["**", "x.*", "k.*", "x.**", "x.a", "*.a", "k.a", "**.b"];
/** The first is declared, and the second exists only while it has members. */
export const LISTS = ["list:crew", "list:club"];

/** What a filter can see of a message. */
export interface Facts {
  readonly origin: string;
  readonly size: number;
  readonly colour: "red" | "blue" | undefined;
  readonly type: string;
}

const FILTERS: Record<string, (facts: Facts) => boolean> = {
  "body.size >= 2": ({ size }) => size >= 2,
  "headers.colour == 'red'": ({ colour }) => colour === "red",
  "!(headers.colour == 'red')": ({ colour }) => colour === "blue",
  "type == 'paid' || origin == 'n0'": ({ type, origin }) => type === "paid" || origin === "n0",
};

/** A subscription, or the membership of a list. */
export interface Want {
  readonly node: string;
  readonly queue: string;
  readonly address: string;
  readonly group: string;
  readonly where: string;
}

interface Rule {
  readonly match: "first" | "all";
  readonly cases: readonly { readonly where: string; readonly to: readonly string[] }[];
  readonly otherwise?: readonly string[];
}

/** The part of a topology that is about many destinations. */
export interface Routing {
  readonly nodes: readonly string[];
  readonly declared: readonly Want[];
  readonly lists: Readonly<Record<string, readonly string[]>>;
  readonly rules: Readonly<Record<string, Rule>>;
}

/** Where an address leads before anyone's subscriptions are looked at. */
export interface Reach {
  /** As `NAME@NODE`. */
  readonly queues: ReadonlySet<string>;
  readonly topics: readonly string[];
  readonly lists: readonly string[];
}

export const TOPIC_SETTINGS = { "k.*": { keep: "latest" }, "*.b": { priority: 7 } };

export function keepsLatest(topic: string): boolean {
  return topic.startsWith("k.");
}

export function priorityOf(topic: string): number {
  return matches("topic:*.b", topic) ? 7 : 4;
}

export function drawRouting(dice: Dice, nodes: readonly string[]): Routing {
  const some = <Item>(most: number, make: () => Item) => Array.from({ length: dice.between(1, most) }, make);
  const plain = () => [...new Set(some(2, () => drawPlainAddress(dice, nodes)))];
  const rule = (to: () => string[]): Rule => ({
    match: dice.pick(["first", "all"]),
    cases: some(3, () => ({ where: dice.pick(Object.keys(FILTERS)), to: to() })),
  });
  const wants = Array.from({ length: dice.between(0, 6) }, () => drawSubscription(dice, dice.pick(nodes)));
  return {
    nodes,
    declared: [...new Map(wants.map((want) => [nameOf(want), want])).values()],
    lists: { crew: dice.chance(0.2) ? [] : plain() },
    rules: {
      inner: { ...rule(plain), otherwise: plain() },
      outer: {
        ...rule(() => dice.pick([plain(), plain(), ["list:crew"], ["rule:inner"]])),
        ...dice.maybe(0.5, { otherwise: plain() }),
      },
    },
  };
}

export function drawSubscription(dice: Dice, node: string): Want {
  const group = dice.chance(0.3) ? dice.leaning(GROUP_QUEUES) : "";
  const queue = group || dice.leaning(SHARED_QUEUES);
  return {
    node,
    queue,
    address: `topic:${dice.pick(PATTERNS.slice(0, dice.pick([3, PATTERNS.length])))}`,
    group,
    where: drawFilter(dice),
  };
}

export function drawFilter(dice: Dice): string {
  return dice.chance(0.3) ? dice.pick(Object.keys(FILTERS)) : "";
}

export function drawAddress(dice: Dice, nodes: readonly string[]): string {
  const several = () => `${drawPlainAddress(dice, nodes)},${dice.pick(["s@*", "list:crew", "topic:y.a"])}`;
  if (dice.chance(0.6)) return `topic:${dice.pick(TOPICS.slice(0, dice.pick([3, TOPICS.length])))}`;
  return dice.pick([...LISTS, "rule:outer", "rule:outer", "rule:inner", "t@n*", "s@*", several(), several()]);
}

function drawPlainAddress(dice: Dice, nodes: readonly string[]): string {
  const queue = dice.pick(SHARED_QUEUES);
  const topic = `topic:${dice.pick(TOPICS)}`;
  return dice.pick([
    topic,
    topic,
    `${queue}@${dice.pick(nodes)}`,
    `${queue}@${dice.pick(nodes)}`,
    `${queue}@n*`,
  ]);
}

export function reachOf({ nodes, lists, rules }: Routing, address: string, facts: Facts): Reach {
  const reach = { queues: new Set<string>(), topics: [] as string[], lists: [] as string[] };
  const follow = (one: string): void => {
    const [kind, name = ""] = one.split(":");
    const rule = kind === "rule" ? rules[name] : undefined;
    if (rule) {
      const passed = rule.cases.filter(({ where }) => passes(where, facts));
      const chosen = passed.slice(0, rule.match === "first" ? 1 : Infinity).flatMap(({ to }) => to);
      (chosen.length > 0 ? chosen : rule.otherwise)?.forEach(follow);
    } else if (kind === "list") {
      reach.lists.push(one);
      lists[name]?.forEach(follow);
    } else if (kind === "topic") {
      if (!reach.topics.includes(name)) reach.topics.push(name);
    } else {
      const [queue, node = ""] = one.split("@");
      for (const each of node.endsWith("*") ? nodes : [node]) reach.queues.add(`${queue}@${each}`);
    }
  };
  address.split(",").forEach(follow);
  return reach;
}

export function passes(where: string, facts: Facts): boolean {
  return FILTERS[where]?.(facts) ?? true;
}

/** Whether the address of a subscription matches a topic. */
export function matches(address: string, topic: string): boolean {
  const fits = ([word, ...rest]: string[], words: string[]): boolean => {
    if (word === undefined) return words.length === 0;
    if (word === "**")
      return fits(rest, words) || (words.length > 0 && fits([word, ...rest], words.slice(1)));
    return words.length > 0 && (word === "*" || word === words[0]) && fits(rest, words.slice(1));
  };
  return address.startsWith("topic:") && fits(patternOf({ address }).split("."), topic.split("."));
}

export function patternOf({ address }: Pick<Want, "address">): string {
  return address.slice("topic:".length);
}

/** A queue has one binding to an address. */
export function nameOf({ queue, node, address }: Want): string {
  return `${queue}@${node} ${address}`;
}
