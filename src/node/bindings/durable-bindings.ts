import { create, toBinary } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { HistoryRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import { BindingSetSchema, DurableBindingSchema } from "../../gen/hopmq/v1/directory_pb.js";
import type { DurableBinding as WireBinding } from "../../gen/hopmq/v1/directory_pb.js";
import { bindingName, parseBinding, readBinding } from "../../model/binding.js";
import type { Binding } from "../../model/binding.js";
import { decode } from "../../model/decode.js";
import { demand } from "../../model/errors.js";
import { MAX_BINDINGS } from "../../model/limits.js";
import type { SavedState } from "../../queues/saved-state.js";
import {
  hasSeen,
  readChange,
  reconcile,
  REMEMBERED_RUNS,
  withChanges,
  writeChange,
} from "../../routing/directory/binding-set.js";
import type { BindingSet, Change, DurableBinding } from "../../routing/directory/binding-set.js";
import type { Committer } from "../../store/committer.js";
import { HISTORY_KEY, PREFIX } from "../../store/keys.js";
import type { LocalBindings } from "./local-bindings.js";

/** A binding has up to seven fields of its own, and its change. */
const MAX_KEEPSAKE_FIELDS = 11 * MAX_BINDINGS + 3 * REMEMBERED_RUNS;

export interface Edition {
  /** The last change of each run that had any, the latest last. */
  readonly history: readonly Change[];
  /** For a neighbour to keep. */
  encode(): Uint8Array;
}

/** The bindings that were made at run time and stay until they are removed, and the changes that led to them. */
export class DurableBindings implements Iterable<DurableBinding> {
  readonly #run: string;
  readonly #committer: Committer;
  readonly #local: LocalBindings;
  readonly #bindings = new Map<string, DurableBinding>();
  #history: readonly Change[];
  #learned: readonly Change[];
  #counter = 0;
  #edition: Edition | undefined;

  constructor(run: string, committer: Committer, local: LocalBindings, { bindings, history }: SavedState) {
    this.#run = run;
    this.#committer = committer;
    this.#local = local;
    this.#history = history?.history.map(readChange) ?? [];
    this.#learned = history?.learned.map(readChange) ?? [];
    // After damage there is no history, and what is left is taken as made just now.
    for (const binding of bindings.map(readDurable)) {
      if (history) this.#hold(binding);
      else this.add(binding);
    }
  }

  get allLearned(): boolean {
    return this.#history.every((change) => hasSeen(this.#learned, change));
  }

  /** Whether every node of the network knows of it. */
  isLearned(name: Pick<Binding, "queue" | "address">): boolean {
    const binding = this.#bindings.get(bindingName(name));
    return binding !== undefined && (this.allLearned || hasSeen(this.#learned, binding.added));
  }

  /** Every node knows of the changes in this earlier `history`. */
  learned(history: readonly Change[]): void {
    this.#learned = history;
    this.#saveHistory();
  }

  add(binding: Binding): void {
    this.#store({ ...binding, added: this.#change() });
  }

  remove(name: Pick<Binding, "queue" | "address">): void {
    this.#change();
    this.#bindings.delete(bindingName(name));
    this.#local.remove(name);
    this.#committer.delete(PREFIX.binding + bindingName(name));
  }

  /** As they are now. Later changes leave it as it is. */
  get edition(): Edition {
    return (this.#edition ??= editionOf({ bindings: [...this.#bindings.values()], history: this.#history }));
  }

  /** Takes in what a neighbour kept from before a wipe or a restore. Returns the bindings that came back. */
  adopt(contents: Uint8Array): DurableBinding[] {
    const theirs = decodeSet(contents);
    const { add, remove } = reconcile(
      { bindings: [...this.#bindings.values()], history: this.#history },
      theirs,
    );
    for (const binding of remove) this.remove(binding);
    const adopted = add.slice(0, Math.max(0, MAX_BINDINGS - this.#local.added));
    for (const binding of adopted) this.#store(binding);
    this.#history = withChanges(
      this.#history,
      theirs.history.filter(({ run }) => run !== this.#run),
    );
    this.#change();
    return adopted;
  }

  [Symbol.iterator](): Iterator<DurableBinding> {
    return this.#bindings.values();
  }

  #change(): Change {
    const change = { run: this.#run, counter: ++this.#counter };
    this.#history = withChanges(this.#history, [change]);
    this.#edition = undefined;
    this.#saveHistory();
    return change;
  }

  #store(binding: DurableBinding): void {
    this.#hold(binding);
    this.#committer.put(PREFIX.binding + bindingName(binding), DurableBindingSchema, () =>
      writeDurable(binding),
    );
  }

  #hold(binding: DurableBinding): void {
    this.#bindings.set(bindingName(binding), binding);
    this.#local.add(binding, "durable");
  }

  #saveHistory(): void {
    this.#committer.put(HISTORY_KEY, HistoryRecordSchema, () => ({
      history: this.#history.map(writeChange),
      learned: this.#learned.map(writeChange),
      bindings: this.#bindings.size,
    }));
  }
}

function editionOf({ bindings, history }: BindingSet): Edition {
  let encoded: Uint8Array | undefined;
  const set = (): MessageInitShape<typeof BindingSetSchema> => ({
    bindings: bindings.map(writeDurable),
    history: history.map(writeChange),
  });
  return { history, encode: () => (encoded ??= toBinary(BindingSetSchema, create(BindingSetSchema, set()))) };
}

/** Throws a HopmqError if it is malformed. */
function decodeSet(contents: Uint8Array): BindingSet {
  try {
    const { bindings, history } = decode(BindingSetSchema, contents, MAX_KEEPSAKE_FIELDS);
    const set = {
      bindings: bindings.map(readDurable),
      history: history.slice(-REMEMBERED_RUNS).map(readChange),
    };
    set.bindings.forEach(parseBinding);
    return set;
  } catch {
    demand(false, "a keepsake is malformed");
  }
}

function readDurable(wire: WireBinding): DurableBinding {
  return { ...readBinding(wire), added: readChange(wire.added) };
}

function writeDurable({ added, ...binding }: DurableBinding): MessageInitShape<typeof DurableBindingSchema> {
  return { ...binding, added: writeChange(added) };
}
