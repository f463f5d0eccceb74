import fc from "fast-check";
import { expect, test } from "vitest";
import { parsePattern, parseTopic } from "../../src/model/topic.js";
import { mergeOffers, offerOf } from "../../src/routing/directory/offers.js";
import { topicSettingsIn } from "../../src/routing/addresses/topic-settings.js";
import { TopicTrie } from "../../src/model/topic-trie.js";

const SEEDED = { seed: 4, numRuns: 300 };

const words = (...choices: string[]) =>
  fc.array(fc.constantFrom(...choices), { minLength: 1, maxLength: 4 }).map((parts) => parts.join("."));
const topic = words("a", "b");
const pattern = words("a", "b", "*", "**").map(parsePattern);

/** The definition, with no thought for speed. */
function matches([first, ...rest]: string[], parts: string[]): boolean {
  if (first === undefined) return parts.length === 0;
  if (first === "**")
    return matches(rest, parts) || (parts.length > 0 && matches([first, ...rest], parts.slice(1)));
  return parts.length > 0 && (first === "*" || first === parts[0]) && matches(rest, parts.slice(1));
}

const wants = (patterns: string[], name: string) =>
  patterns.filter((each) => matches(each.split("."), name.split(".")));
const subscription = (text: string) => ({ address: `topic:${text}`, queue: "q", group: "", where: "" });
const patternsOf = (offers: ReturnType<typeof mergeOffers>) =>
  Array.from(offers.values(), ({ address }) => address.slice(6));

test("the trie finds exactly the patterns that match, through additions and removals", () => {
  fc.assert(
    fc.property(fc.uniqueArray(pattern), fc.array(pattern), topic, (added, removed, name) => {
      const trie = new TopicTrie<string>();
      for (const each of added) trie.add(each, each);
      for (const each of removed) trie.delete(each, each);
      const left = added.filter((each) => !removed.includes(each));
      expect(trie.match(name).sort()).toEqual(wants(left, name).sort());
    }),
    SEEDED,
  );
});

test("a pattern with many ** is matched without trying every way", () => {
  const trie = new TopicTrie<string>();
  trie.add(parsePattern(`${"**.a.".repeat(15)}**.b`), "slow");
  expect(trie.match(Array(32).fill("a").join("."))).toEqual([]);
  expect(trie.match(`${"a.".repeat(31)}b`)).toEqual(["slow"]);
});

test("merging a node's interest changes nothing about what it is sent", () => {
  fc.assert(
    fc.property(fc.array(pattern), topic, (patterns, name) => {
      const merged = patternsOf(mergeOffers(patterns.map((each) => offerOf(subscription(each)))));
      expect(wants(merged, name).length > 0).toBe(wants(patterns, name).length > 0);
    }),
    SEEDED,
  );
});

test("a covered pattern is not announced, unless only a watch covers it", () => {
  const durable = ["prices.**", "prices.*", "prices.eu", "prices.eu", "news.uk"].map((each) =>
    offerOf(subscription(each)),
  );
  const watches = ["news.*", "prices.us"].map((each) => offerOf(subscription(each), true));
  expect(patternsOf(mergeOffers([...durable, ...watches]))).toEqual(["prices.**", "news.uk", "news.*"]);
  expect(patternsOf(mergeOffers(durable, [offerOf(subscription("news.**"))]))).toEqual(["prices.**"]);
});

test("each setting of a topic comes from the most exact pattern that has it", () => {
  const topics = new Map([
    ["prices.eu", { priority: 7 }],
    ["prices.*", { keep: "latest" as const, priority: 2 }],
    ["**", { keep: "all" as const, priority: 1 }],
  ]);
  const settingsOf = topicSettingsIn({ topics });
  expect(["prices.eu", "prices.us", "news"].map(settingsOf)).toEqual([
    { keep: "latest", priority: 7 },
    { keep: "latest", priority: 2 },
    { keep: "all", priority: 1 },
  ]);
});

test.for([
  "",
  "a..b",
  ".a",
  "a b",
  "a,b",
  "a/b",
  "a@b",
  "pri*",
  "a.***",
  "\u001b[2J",
  "a.".repeat(32) + "a",
  "a".repeat(256),
])("%j is neither a topic nor a pattern", (text) => {
  expect(() => parseTopic(text)).toThrow("is not a topic");
  expect(() => parsePattern(text)).toThrow("is not a topic pattern");
});

test("a topic has no stars, and is the same in any Unicode spelling", () => {
  expect(() => parseTopic("prices.*")).toThrow("Only a subscription may have a *");
  expect(parseTopic("cafe\u0301.価格")).toBe("caf\u00e9.価格");
  expect(parsePattern("a.**.**.b")).toBe("a.**.b");
});
