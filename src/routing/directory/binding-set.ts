import type { Change as WireChange } from "../../gen/hopmq/v1/directory_pb.js";
import { bindingName } from "../../model/binding.js";
import type { Binding } from "../../model/binding.js";
import { demand } from "../../model/errors.js";
import { isToken } from "../../model/random.js";
import { readNumber } from "../../model/wire.js";

/** One change to a node's bindings: the run that made it, and its number in that run. */
export interface Change {
  readonly run: string;
  readonly counter: number;
}

export interface DurableBinding extends Binding {
  readonly added: Change;
}

/** A node's run-time bindings at some moment. `history` has the last change of each run that led to them. */
export interface BindingSet {
  readonly bindings: readonly DurableBinding[];
  readonly history: readonly Change[];
}

/** A copy that is older than this many runs with changes is taken to be of unknown descent. */
export const REMEMBERED_RUNS = 256;

export function hasSeen(history: readonly Change[], { run, counter }: Change): boolean {
  return history.some((last) => last.run === run && last.counter >= counter);
}

/** The history with these changes in it, the latest last. */
export function withChanges(history: readonly Change[], changes: readonly Change[]): Change[] {
  const fresh = changes.filter((change) => !hasSeen(history, change));
  return [...history.filter(({ run }) => !fresh.some((change) => change.run === run)), ...fresh].slice(
    -REMEMBERED_RUNS,
  );
}

/**
 * What a node that was wiped or restored must do to take in the copy that a neighbour kept for it. A binding
 * that one side lacks was removed there if that side had seen it added, and is new to it if not. So changes on
 * both sides are kept, and nothing is needed to mark a removal.
 */
export function reconcile(
  ours: BindingSet,
  theirs: BindingSet,
): { add: DurableBinding[]; remove: DurableBinding[] } {
  const byName = new Map(theirs.bindings.map((binding) => [bindingName(binding), binding]));
  const remove = ours.bindings.filter((binding) => {
    const { run, counter } = byName.get(bindingName(binding))?.added ?? {};
    return (
      hasSeen(theirs.history, binding.added) &&
      (run !== binding.added.run || counter !== binding.added.counter)
    );
  });
  const removed = new Set(remove);
  const kept = new Set(ours.bindings.filter((binding) => !removed.has(binding)).map(bindingName));
  const add = theirs.bindings.filter(
    (binding) => !kept.has(bindingName(binding)) && !hasSeen(ours.history, binding.added),
  );
  return { add, remove };
}

export interface WrittenChange {
  readonly run: string;
  readonly counter: bigint;
}

export function readChange(wire: WireChange | undefined): Change {
  demand(wire !== undefined && isToken(wire.run), "a change does not name its run");
  return { run: wire.run, counter: readNumber(wire.counter) };
}

export function writeChange({ run, counter }: Change): WrittenChange {
  return { run, counter: BigInt(counter) };
}
