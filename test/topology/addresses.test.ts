import { expect, test } from "vitest";
import { MAX_ADDRESS_DEPTH } from "../../src/model/limits.js";
import { parseTopology } from "../../src/topology/load-topology.js";
import { STARTER_TOPOLOGY } from "../../src/topology/starter.js";
import { mistakesIn } from "./mistakes.js";

/** What follows begins on line 3. */
const HEAD = "network: n\nnodes: { hq: }\n";
const subscribing = (entry) => `network: n\nnodes:\n  "s{1..3}": { queues: { q: { subscribe: ${entry} } } }`;
const chainOfLists = (length) =>
  `${HEAD}lists:\n${Array.from({ length }, (_, n) => `  l${n}: ${n + 1 < length ? `list:l${n + 1}` : "q@hq"}\n`).join("")}`;

test.each([
  ['3:42: "a..b" is not a topic pattern.', subscribing("a..b")],
  ["with * for one whole word", subscribing('"a.b*"')],
  ['3:42: "a.{nod}" is not a topic pattern.', subscribing('"a.{nod}"')],
  ["3:42: At s1 this is", subscribing(`"${"a".repeat(253)}.{node}"`)],
  ['Add "topic".', subscribing("{ group: g }")],
  ["Did you mean where?", subscribing("{ topic: a, wher: x }")],
  [
    '3:61: "bdy.n > 1" mentions bdy, which a message does not have. Did you mean body?',
    subscribing("{ topic: a, where: bdy.n > 1 }"),
  ],
  ["not a valid group name", subscribing("{ topic: a, group: a b }")],
  ['3:14: There is no node "hqq". Did you mean hq?', `${HEAD}lists: { l: [q@hqq] }`],
  ['No node matches "s*".', `${HEAD}lists: { l: "q@s*" }`],
  ['There is no list "tils". Did you mean tills?', `${HEAD}lists: { tills: [], l: list:tils }`],
  ['There is no rule "r". Declare it under rules.', `${HEAD}lists: { l: rule:r }`],
  ["is reserved", `${HEAD}lists: { l: dead-letters@hq }`],
  ["Only a subscription may have a *.", `${HEAD}lists: { l: "topic:a.*" }`],
  ["3:13: This leads round in a circle: list:l -> list:l.", `${HEAD}lists: { l: list:l }`],
  [
    "circle: list:l -> rule:r -> list:l.",
    `${HEAD}lists: { l: rule:r }\nrules: { r: { cases: [], otherwise: list:l } }`,
  ],
  ["list:l0 leads through over 8 lists and rules.", chainOfLists(MAX_ADDRESS_DEPTH + 1)],
  ['3:32: "type = 1" is not an expression', `${HEAD}rules: { r: { cases: [{ where: type = 1, to: q }] } }`],
  ['Add "to".', `${HEAD}rules: { r: { cases: [{ where: true }] } }`],
  ["Write one of first, all.", `${HEAD}rules: { r: { match: any, cases: [] } }`],
  ["Write one of all, latest.", `${HEAD}topics: { a: { keep: last } }`],
  ["from 0 to 9", `${HEAD}topics: { a: { priority: 10 } }`],
])("one line says: %s", (expected, text) => {
  expect(mistakesIn(text, parseTopology)).toEqual([expect.stringContaining(expected)]);
});

test("lists may nest as deep as the limit", () => {
  expect(mistakesIn(chainOfLists(MAX_ADDRESS_DEPTH), parseTopology)).toEqual([]);
});

test("a subscription may name several patterns, and each node of a range fills in its name", () => {
  const text = subscribing('[all, { topic: ["a.{node}", b.**.**], where: priority > 4, group: g }]');
  const filtered = { queue: "q", group: "g", where: "priority > 4", filter: { text: "priority > 4" } };
  expect(parseTopology(text, "t.yaml").nodes.get("s2").subscriptions).toMatchObject([
    { address: "topic:all", queue: "q", group: "", where: "", filter: undefined },
    { address: "topic:a.s2", ...filtered },
    { address: "topic:b.**", ...filtered },
  ]);
});

test("the settings that the starter shows in comments work", () => {
  const { nodes, lists } = parseTopology(
    STARTER_TOPOLOGY.replace(/# (?=queues:|lists:| {2}\w+: \{)/g, ""),
    "t.yaml",
  );
  expect(nodes.get("mq3").subscriptions).toHaveLength(1);
  expect([...lists.keys()]).toEqual(["everyone"]);
});
