import type { Address } from "../../model/address.js";
import { DEFAULT_PRIORITY } from "../../model/limits.js";
import { TopicTrie } from "../../model/topic-trie.js";
import { ANY_WORDS, ONE_WORD } from "../../model/topic.js";
import type { TopicSettings, Topology } from "../../topology/topology.js";

export type SettingsOf = (topic: string) => TopicSettings;

/** Each setting of a topic comes from the most exact pattern that has it. */
export function topicSettingsIn({ topics }: Pick<Topology, "topics">): SettingsOf {
  const trie = new TopicTrie<{ rank: number; settings: TopicSettings }>();
  const ranked = [...topics].sort(([a], [b]) => exactness(a) - exactness(b));
  for (const [rank, [pattern, settings]] of ranked.entries()) trie.add(pattern, { rank, settings });
  return (topic) =>
    trie
      .match(topic)
      .sort((a, b) => a.rank - b.rank)
      .reduce((merged, { settings }) => ({ ...merged, ...settings }), {});
}

/** A message has the priority that its sender chose, or else that of its topic. */
export function priorityOn(
  topic: string | undefined,
  chosen: number | undefined,
  settingsOf: SettingsOf,
): number {
  return chosen ?? (topic === undefined ? undefined : settingsOf(topic).priority) ?? DEFAULT_PRIORITY;
}

/** The priority that rules and filters see, before it is known where the address leads. */
export function priorityAt(address: Address, chosen: number | undefined, settingsOf: SettingsOf): number {
  return priorityOn(address.kind === "topic" ? address.name : undefined, chosen, settingsOf);
}

/** A word that is spelt out counts for more than any number of stars, and a ** counts against. */
function exactness(pattern: string): number {
  const weight = (word: string): number => (word === ANY_WORDS ? -1 : word === ONE_WORD ? 1 : 100);
  return pattern.split(".").reduce((sum, word) => sum + weight(word), 0);
}
