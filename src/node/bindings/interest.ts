import { Canvass } from "../../link/directory/canvass.js";
import { Hearsay } from "../../link/directory/hearsay.js";
import type { DirectoryHost } from "../../link/host.js";
import { Keepsakes } from "../../link/directory/keepsakes.js";
import type { Records } from "../../link/directory/records.js";
import { DRAIN_PREFIX, parseBinding } from "../../model/binding.js";
import type { Binding } from "../../model/binding.js";
import type { Cancel } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { SERVICE_PREFIX, USER_PREFIX } from "../../model/names.js";
import type { Random } from "../../model/random.js";
import type { QueueContext } from "../../queues/context.js";
import type { Queues } from "../../queues/queues.js";
import type { SavedState } from "../../queues/saved-state.js";
import type { Directory } from "../../routing/directory/directory.js";
import type { Plan } from "../../routing/plan.js";
import { Announcer } from "./announcer.js";
import { Claims } from "./claims.js";
import { DurableBindings } from "./durable-bindings.js";
import { LiveBindings } from "./live-bindings.js";
import type { Lodger } from "./live-bindings.js";
import { LocalBindings } from "./local-bindings.js";
import type { LocalBinding } from "./local-bindings.js";

export interface InterestParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly run: string;
  readonly random: Random;
  readonly log: Log;
  readonly queues: Queues;
  readonly directory: Directory;
  readonly records: Records;
  readonly inherited: readonly Lodger[];
}

const OPTIONS = ["group", "where", "weight", "priority"] as const;

/** Who wants what: this node's bindings, and the directory of everyone's. */
export class Interest {
  readonly directory: Directory;
  readonly local: LocalBindings;
  readonly live: LiveBindings;
  /** What the links work with. */
  readonly host: DirectoryHost;
  readonly #parts: InterestParts;
  readonly #durable: DurableBindings;
  readonly #announcer: Announcer;
  readonly #claims: Claims;

  constructor(parts: InterestParts, saved: SavedState) {
    const { context, plan, run, random, log, queues, directory, records } = parts;
    const { committer, clock, node } = context;
    const local = new LocalBindings(plan, directory);
    const durable = new DurableBindings(run, committer, local, saved);
    const hearsay = new Hearsay(plan, clock, records);
    const canvass = new Canvass(plan, committer, records);
    const announcer = new Announcer({
      plan,
      clock,
      committer,
      random,
      log,
      queues,
      records,
      hearsay,
      canvass,
      local,
      durable,
    });
    const keepsakes = new Keepsakes(committer, plan.neighbours, saved.keepsakes);
    this.directory = directory;
    this.local = local;
    this.host = {
      node,
      records,
      hearsay,
      canvass,
      keepsakes,
      bindings: announcer,
      verdicts: announcer.verdicts,
    };
    this.#parts = parts;
    this.#durable = durable;
    this.#announcer = announcer;
    this.#claims = new Claims(node, clock, directory, (claim) => this.unbind(claim));
    this.live = new LiveBindings({ ...parts, local, announcer, claims: this.#claims });
  }

  /** Calls `listener` once every node knows of the live bindings that this one has now. */
  whenLearned(listener: () => void): Cancel {
    return this.#announcer.whenLearned(listener);
  }

  /** To be awaited before `isLearned` is asked about declared bindings. */
  enquire(): Promise<void> {
    return this.#announcer.enquire();
  }

  isLearned(binding: LocalBinding): boolean {
    return this.#announcer.isLearned(binding);
  }

  /** Returns the binding as it is stored, and whether that is a change. */
  bind(written: Binding): { binding: Binding; changed: boolean } {
    const binding = parseBinding(written);
    const { address, queue } = binding;
    const isName = address.startsWith(USER_PREFIX);
    const known = this.local.find(binding);
    const alike = known && OPTIONS.every((option) => known[option] === binding[option]);
    if (alike && (!isName || this.local.hasName(queue, address))) return { binding, changed: false };
    if (known?.source === "topology") throw declared(known, "changed");
    this.local.check(binding);
    const provided = address.startsWith(DRAIN_PREFIX)
      ? this.#checkDrain(binding)
      : this.#parts.queues.provide(queue);
    if (provided instanceof HopmqError) throw provided;
    this.#durable.add(isName ? { ...binding, claim: this.#claims.next(address) } : binding);
    this.#announcer.changed();
    return { binding, changed: true };
  }

  unbind({ address, queue }: Pick<Binding, "queue" | "address">): { binding: Binding; changed: boolean } {
    const binding = parseBinding({ address, queue, group: "", where: "" });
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

  #checkDrain({ address, queue }: Binding): HopmqError | undefined {
    const service = SERVICE_PREFIX + address.slice(DRAIN_PREFIX.length);
    if ([...this.local].some((each) => each.address === service && [each.queue, ""].includes(queue)))
      return undefined;
    const provider = queue === "" ? this.#parts.plan.node : `${queue}@${this.#parts.plan.node}`;
    return new HopmqError(
      "NOT_FOUND",
      `${provider} does not provide ${service}. "hopmq service list" shows who does.`,
    );
  }
}

function declared({ queue, address }: Binding, verb: string): HopmqError {
  return new HopmqError(
    "REFUSED",
    `The topology binds ${queue} to ${address}, so that cannot be ${verb} at run time. Edit the topology instead.`,
  );
}
