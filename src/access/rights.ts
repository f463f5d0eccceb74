import { DEAD_LETTERS, INVALID_MESSAGES } from "../model/names.js";
import { matches } from "../model/node-pattern.js";
import { TopicTrie } from "../model/topic-trie.js";
import { PLACEHOLDERS } from "../topology/access-schema.js";
import type { Grants, Right } from "../topology/topology.js";
import type { Need } from "./need.js";

/** What the placeholders of a right stand for. */
export interface Names {
  readonly node: string;
  readonly client?: string;
}

type Test = (on: string) => boolean;

/** What the entries of one node or client allow. */
export class Rights {
  readonly #grants: readonly Grants[];
  readonly #names: Names;
  readonly #tests = new Map<Right, Test>();

  constructor(grants: readonly Grants[], names: Names) {
    this.#grants = grants;
    this.#names = names;
  }

  /** An address or a pattern with a `*` is allowed only if one right covers all that it could ever match. */
  allows({ right, on }: Need): boolean {
    if (right === "connect") return this.#grants.length > 0;
    if (right === "admin") return this.#grants.some(({ admin }) => admin);
    const test = this.#tests.get(right) ?? this.#compile(right);
    this.#tests.set(right, test);
    return test(on);
  }

  #compile(right: Right): Test {
    const patterns = this.#grants
      .flatMap((grants) => grants[right])
      .map((pattern) =>
        pattern.replace(PLACEHOLDERS, (whole, name: keyof Names) => this.#names[name] ?? whole),
      );
    return right === "publish" || right === "subscribe" ? topicTest(patterns) : addressTest(patterns);
  }
}

function topicTest(patterns: readonly string[]): Test {
  const trie = new TopicTrie<string>();
  for (const pattern of patterns) trie.add(pattern, pattern);
  return (topic) => trie.match(topic).length > 0;
}

function addressTest(patterns: readonly string[]): Test {
  const exact = new Set(patterns);
  const wide = patterns.filter((pattern) => pattern.includes("*"));
  return (address) => {
    if (exact.has(address)) return true;
    // These hold what was meant for other queues and other nodes, so no wildcard stands for their names.
    const bin = [`${DEAD_LETTERS}@`, `${INVALID_MESSAGES}@`].find((name) => address.startsWith(name)) ?? "";
    return wide.some((pattern) => pattern.startsWith(bin) && matches(pattern, address));
  };
}
