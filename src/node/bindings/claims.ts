import type { Binding } from "../../model/binding.js";
import type { Clock } from "../../model/clock.js";
import { USER_PREFIX } from "../../model/names.js";
import { MAX_NUMBER } from "../../model/wire.js";
import { byClaim } from "../../routing/directory/directory.js";
import type { Directory } from "../../routing/directory/directory.js";

/** This node's part in settling who has a `user:` name. */
export class Claims {
  readonly #node: string;
  readonly #clock: Clock;
  readonly #directory: Directory;

  /** `withdraw` is called for each durable claim of this node that a later durable one has replaced. */
  constructor(node: string, clock: Clock, directory: Directory, withdraw: (claim: Binding) => void) {
    this.#node = node;
    this.#clock = clock;
    this.#directory = directory;
    const review = (address: string): void => clock.soon(() => this.#replaced(address).forEach(withdraw));
    for (const name of directory.names(USER_PREFIX)) review(USER_PREFIX + name);
    directory.onChange((address) => address.startsWith(USER_PREFIX) && review(address));
  }

  /**
   * A claim that wins over all that this node knows of, whatever its clock says. The wall clock only decides between
   * claims that were made without knowing of each other: it is the best guess at which was the later.
   */
  next(address: string): number {
    const known = this.#directory.holder(address)?.claim ?? 0;
    return Math.min(Math.max(known + 1, Math.floor(this.#clock.wall())), MAX_NUMBER);
  }

  /** A live claim replaces none: when its client goes, the name is back where it was. */
  #replaced(address: string): Binding[] {
    const durable = this.#directory.boundTo(address).filter(({ transient }) => !transient);
    return durable
      .sort(byClaim)
      .slice(0, -1)
      .filter(({ node }) => node === this.#node);
  }
}
