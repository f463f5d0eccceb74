import { expect, test } from "vitest";
import { reconcile } from "../../src/routing/directory/binding-set.js";

/** "a@r1.1" is the queue a, bound by the first change of run r1. */
function set(bindings: string[], history: string[]) {
  const change = (text: string) => ({ run: text.split(".")[0]!, counter: Number(text.split(".")[1]) });
  return {
    bindings: bindings.map((text) => ({
      address: "topic:t",
      queue: text.split("@")[0]!,
      group: "",
      where: "",
      added: change(text.split("@")[1]!),
    })),
    history: history.map(change),
  };
}

function outcome(ours: ReturnType<typeof set>, theirs: ReturnType<typeof set>) {
  const { add, remove } = reconcile(ours, theirs);
  return { add: add.map(({ queue }) => queue), remove: remove.map(({ queue }) => queue) };
}

test("a wiped node gets everything back, and keeps what it has added since", () => {
  expect(outcome(set(["c@r9.1"], ["r9.1"]), set(["a@r1.1", "b@r1.2"], ["r1.2"]))).toEqual({
    add: ["a", "b"],
    remove: [],
  });
});

test("a restored node repeats what happened after its backup", () => {
  expect(outcome(set(["a@r1.1", "b@r1.2"], ["r1.2"]), set(["a@r1.1", "c@r2.2"], ["r1.2", "r2.2"]))).toEqual({
    add: ["c"],
    remove: ["b"],
  });
});

test("what was removed since the restore stays removed", () => {
  expect(outcome(set([], ["r1.1", "r3.1"]), set(["a@r1.1", "b@r2.1"], ["r1.1", "r2.1"]))).toEqual({
    add: ["b"],
    remove: [],
  });
});

test("a binding that was changed after the backup is replaced, unless it was changed here too", () => {
  const theirs = set(["a@r2.1"], ["r1.1", "r2.1"]);
  expect(outcome(set(["a@r1.1"], ["r1.1"]), theirs)).toEqual({ add: ["a"], remove: ["a"] });
  expect(outcome(set(["a@r3.1"], ["r1.1", "r3.1"]), theirs)).toEqual({ add: [], remove: [] });
});
