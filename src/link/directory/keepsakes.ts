import { KeepsakeSchema } from "../../gen/hopmq/v1/directory_pb.js";
import type { Keepsake as WireKeepsake } from "../../gen/hopmq/v1/directory_pb.js";
import { demand } from "../../model/errors.js";
import { MAX_BINDING_BYTES } from "../../model/limits.js";
import {
  type Change,
  readChange,
  writeChange,
  type WrittenChange,
} from "../../routing/directory/binding-set.js";
import type { Committer } from "../../store/committer.js";
import { PREFIX } from "../../store/keys.js";

/** A node's run-time bindings, encoded, and the last change that they include. */
export interface Keepsake {
  readonly latest: Change;
  readonly contents: Uint8Array;
}

/** The text of the bindings, and as much again for their framing. */
const MAX_KEEPSAKE_BYTES = 2 * MAX_BINDING_BYTES;

/** What this node keeps for each neighbour, so that one that is wiped gets its subscriptions back. */
export class Keepsakes {
  readonly #committer: Committer;
  readonly #kept = new Map<string, Keepsake>();

  constructor(
    committer: Committer,
    neighbours: ReadonlyMap<string, unknown>,
    saved: ReadonlyMap<string, WireKeepsake>,
  ) {
    this.#committer = committer;
    for (const [neighbour, keepsake] of saved) {
      if (neighbours.has(neighbour)) this.#kept.set(neighbour, readKeepsake(keepsake));
      else committer.delete(PREFIX.keepsake + neighbour);
    }
  }

  get(neighbour: string): Keepsake | undefined {
    return this.#kept.get(neighbour);
  }

  keep(neighbour: string, keepsake: Keepsake): void {
    this.#kept.set(neighbour, keepsake);
    this.#committer.put(PREFIX.keepsake + neighbour, KeepsakeSchema, () => writeKeepsake(keepsake));
  }
}

export function readKeepsake({ latest, contents }: WireKeepsake): Keepsake {
  demand(contents.length <= MAX_KEEPSAKE_BYTES, "a keepsake is too large");
  // A view would keep alive all the news that it came in.
  return { latest: readChange(latest), contents: new Uint8Array(contents) };
}

export function writeKeepsake({ latest, contents }: Keepsake): {
  latest: WrittenChange;
  contents: Uint8Array;
} {
  return { latest: writeChange(latest), contents };
}
