import { Canvass } from "../link/canvass.js";
import type { DirectoryHost } from "../link/host.js";
import { Keepsakes } from "../link/keepsakes.js";
import { Records } from "../link/records.js";
import { parseBinding, TOPIC_PREFIX } from "../model/binding.js";
import type { Binding } from "../model/binding.js";
import { HopmqError } from "../model/errors.js";
import { MAX_WATCH_BYTES, MAX_WATCH_DEPTH } from "../model/limits.js";
import type { Log } from "../model/log.js";
import { TEMPORARY_PREFIX } from "../model/names.js";
import { randomToken } from "../model/random.js";
import type { Random } from "../model/random.js";
import { parsePattern } from "../model/topic.js";
import type { QueueContext } from "../queues/context.js";
import type { LocalQueue } from "../queues/local-queue.js";
import type { Queues } from "../queues/queues.js";
import type { SavedState } from "../queues/saved-state.js";
import { Directory } from "../routing/directory.js";
import type { Plan } from "../routing/plan.js";
import type { QueueSettings } from "../topology/topology.js";
import { Announcer } from "./announcer.js";
import { DurableBindings } from "./durable-bindings.js";
import { LocalBindings } from "./local-bindings.js";
import type { LocalBinding } from "./local-bindings.js";

export interface InterestParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly run: string;
  readonly random: Random;
  readonly log: Log;
  readonly queues: Queues;
}

/** A watch that does not keep up loses the oldest, and holds nobody back. */
const WATCH_QUEUE: QueueSettings = {
  maxDepth: MAX_WATCH_DEPTH,
  maxBytes: MAX_WATCH_BYTES,
  whenFull: "drop-oldest",
};

/** Who wants what: this node's bindings, and the directory of everyone's. */
export class Interest {
  readonly directory: Directory;
  readonly local: LocalBindings;
  /** What the links work with. */
  readonly host: DirectoryHost;
  readonly #parts: InterestParts;
  readonly #durable: DurableBindings;
  readonly #announcer: Announcer;

  constructor(parts: InterestParts, saved: SavedState) {
    const { context, plan, run, random, log, queues } = parts;
    const { committer, clock, node } = context;
    const directory = new Directory(plan.topology);
    const local = new LocalBindings(plan, directory);
    const durable = new DurableBindings(run, committer, local, saved);
    const records = new Records(plan, committer, directory, saved.directory);
    const canvass = new Canvass(plan, committer, records);
    const announcer = new Announcer({
      node,
      clock,
      committer,
      random,
      log,
      queues,
      records,
      canvass,
      local,
      durable,
    });
    const keepsakes = new Keepsakes(committer, plan.neighbours, saved.keepsakes);
    this.directory = directory;
    this.local = local;
    this.host = { node, records, canvass, keepsakes, bindings: announcer };
    this.#parts = parts;
    this.#durable = durable;
    this.#announcer = announcer;
    for (const queue of queues) {
      if (queue.kind === "local" && queue.target.queue.startsWith(TEMPORARY_PREFIX)) this.#discard(queue);
    }
  }

  isLearned(binding: LocalBinding): boolean {
    return this.#announcer.isLearned(binding);
  }

  /** Returns the binding as it is stored, and whether that is a change. */
  bind(written: Binding): { binding: Binding; changed: boolean } {
    const binding = parseBinding(written);
    const known = this.local.find(binding);
    if (known?.group === binding.group && known.where === binding.where) return { binding, changed: false };
    if (known?.source === "topology") throw declared(known, "changed");
    this.local.check(binding);
    const queue = this.#parts.queues.provide(binding.queue);
    if (queue instanceof HopmqError) throw queue;
    this.#durable.add(binding);
    this.#announcer.changed();
    return { binding, changed: true };
  }

  unbind(name: Pick<Binding, "queue" | "address">): { binding: Binding; changed: boolean } {
    const binding = parseBinding({ ...name, group: "", where: "" });
    const known = this.local.find(binding);
    if (!known) return { binding, changed: false };
    if (known.source === "topology") throw declared(known, "removed");
    this.#durable.remove(known);
    this.#announcer.changed();
    return { binding: known, changed: true };
  }

  /** For a queue that is being deleted. */
  unbindAll(queue: string): void {
    for (const binding of this.#durable) if (binding.queue === queue) this.#durable.remove(binding);
    this.#announcer.changed();
  }

  /** Subscribes a new temporary queue. `end` removes both. */
  watch(pattern: string, where: string): { queue: LocalQueue; end: () => void } {
    const { queues, random } = this.#parts;
    const name = TEMPORARY_PREFIX + randomToken(random);
    const binding = {
      address: TOPIC_PREFIX + parsePattern(pattern),
      queue: name,
      group: "",
      where: where.trim(),
    };
    this.local.check(binding);
    const queue = queues.provide(name, WATCH_QUEUE);
    if (queue instanceof HopmqError) throw queue;
    this.local.add(binding, "watch");
    this.#announcer.changed();
    const end = (): void => {
      this.local.remove(binding);
      this.#announcer.changed();
      this.#discard(queue);
    };
    return { queue, end };
  }

  #discard(queue: LocalQueue): void {
    const { queues, context } = this.#parts;
    // A publication that was matched before the end may still come after it.
    const again = (): void => (queue.depth > 0 ? this.#discard(queue) : queues.delete(queue));
    void queue.purge().then(() => context.clock.soon(again));
  }
}

function declared({ queue, address }: Binding, verb: string): HopmqError {
  return new HopmqError(
    "REFUSED",
    `The topology subscribes ${queue} to ${address}, so that cannot be ${verb} at run time. Edit the topology instead.`,
  );
}
