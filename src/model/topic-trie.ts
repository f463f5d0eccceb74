import { ANY_WORDS, ONE_WORD } from "./topic.js";

interface Branch<Value> {
  children: Map<string, Branch<Value>> | undefined;
  values: Set<Value> | undefined;
}

/** Values by topic pattern. Finding those of a topic takes no longer for the patterns that do not match it. */
export class TopicTrie<Value> {
  readonly #root: Branch<Value> = { children: undefined, values: undefined };

  add(pattern: string, value: Value): void {
    let branch = this.#root;
    for (const word of pattern.split(".")) {
      const child = branch.children?.get(word) ?? { children: undefined, values: undefined };
      (branch.children ??= new Map()).set(word, child);
      branch = child;
    }
    (branch.values ??= new Set()).add(value);
  }

  delete(pattern: string, value: Value): void {
    prune(this.#root, pattern.split("."), value);
  }

  /**
   * The values of every pattern that matches `topic`. Given a pattern, it finds those that cover it: they match
   * every topic that it does.
   */
  match(topic: string): Value[] {
    let reached = new Set<Branch<Value>>();
    /** The branches of a ** that has been entered, and may take any further word. */
    const spanning = new Set<Branch<Value>>();
    const enter = (branch: Branch<Value> | undefined): void => {
      if (!branch) return;
      reached.add(branch);
      const any = branch.children?.get(ANY_WORDS);
      if (any) spanning.add(any);
      enter(any);
    };
    enter(this.#root);
    for (const word of topic.split(".")) {
      const before = reached;
      reached = new Set(spanning);
      if (word === ANY_WORDS) continue;
      for (const { children } of before) {
        enter(children?.get(word));
        enter(children?.get(ONE_WORD));
      }
    }
    const found: Value[] = [];
    for (const { values } of reached) for (const value of values ?? []) found.push(value);
    return found;
  }
}

/** Returns whether nothing is left of the branch. */
function prune<Value>(branch: Branch<Value>, [word, ...rest]: readonly string[], value: Value): boolean {
  const child = word === undefined ? undefined : branch.children?.get(word);
  if (word === undefined) branch.values?.delete(value);
  else if (child && prune(child, rest, value)) branch.children?.delete(word);
  return !branch.values?.size && !branch.children?.size;
}
