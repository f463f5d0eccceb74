import { formatTarget } from "../model/bundle.js";
import type { Bundle, Header } from "../model/bundle.js";
import { every } from "../model/clock.js";
import type { Cancel } from "../model/clock.js";
import type { Void } from "../model/flow.js";
import type { LinkHost } from "./host.js";
import type { LeafGuard } from "./leaf-guard.js";

const LOOK_MS = 100;

/**
 * Nodes change their topology at different moments, so one that is about to may be sent what only makes sense
 * afterwards. It neither stores nor acknowledges that. The change ends the session, and the neighbour sends it again.
 */
export class EarlyCargo {
  readonly #host: LinkHost;
  readonly #guard: LeafGuard | undefined;
  readonly #calledOff: () => void;
  /** Of what has been left. Nothing for them may overtake it. */
  readonly #targets = new Set<string>();
  #stopLooking: Cancel | undefined;

  /** If something has been left and the change does not come, `calledOff` has to end the session. */
  constructor(host: LinkHost, guard: LeafGuard | undefined, calledOff: () => void) {
    this.#host = host;
    this.#guard = guard;
    this.#calledOff = calledOff;
  }

  /** Whether this is to be left with the neighbour. */
  leaves(cargo: Bundle | Void): boolean {
    const { plan, scope, versions } = this.#host;
    if (!versions.isChanging && this.#targets.size === 0) return false;
    const targets = ("block" in cargo ? cargo.header.legs : [cargo.flow]).map(formatTarget);
    // A void has no path by which to tell that it is going round.
    const isEarly = "block" in cargo ? this.#isEarly(cargo) : cargo.flow.node !== plan.node;
    if (!isEarly && !targets.some((target) => this.#targets.has(target))) return false;
    for (const target of targets) this.#targets.add(target);
    this.#stopLooking ??= every(scope.clock, LOOK_MS, () => {
      if (!versions.isChanging) this.#calledOff();
    });
    return true;
  }

  stop(): void {
    this.#stopLooking?.();
  }

  #isEarly(bundle: Bundle): boolean {
    const { header } = bundle;
    return header.legs.some(({ node }) => this.#isAstray(header, node)) || !!this.#guard?.wouldRebuff(bundle);
  }

  /** Whether it could not go on to that node, or only back to one that it has passed. */
  #isAstray({ path }: Header, destination: string): boolean {
    const { node, settings, routes } = this.#host.plan;
    const via = routes.get(destination)?.via;
    return destination !== node && (!settings.transit || via === undefined || path.includes(via));
  }
}
