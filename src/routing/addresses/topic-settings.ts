import { TopicTrie } from "../../model/topic-trie.js";
import { ANY_WORDS, ONE_WORD } from "../../model/topic.js";
import type { TopicSettings, Topology } from "../../topology/topology.js";

/** Returns a function that gives the settings of a topic. Each comes from the most exact pattern that has it. */
export function topicSettingsIn({ topics }: Pick<Topology, "topics">): (topic: string) => TopicSettings {
  const trie = new TopicTrie<{ rank: number; settings: TopicSettings }>();
  const ranked = [...topics].sort(([a], [b]) => exactness(a) - exactness(b));
  for (const [rank, [pattern, settings]] of ranked.entries()) trie.add(pattern, { rank, settings });
  return (topic) =>
    trie
      .match(topic)
      .sort((a, b) => a.rank - b.rank)
      .reduce((merged, { settings }) => ({ ...merged, ...settings }), {});
}

/** A word that is spelt out counts for more than any number of stars, and a ** counts against. */
function exactness(pattern: string): number {
  const weight = (word: string): number => (word === ANY_WORDS ? -1 : word === ONE_WORD ? 1 : 100);
  return pattern.split(".").reduce((sum, word) => sum + weight(word), 0);
}
