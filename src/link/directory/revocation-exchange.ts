import type { RevocationNews } from "../../gen/hopmq/v1/directory_pb.js";
import type { Cancel } from "../../model/clock.js";
import { demand } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import type { Scope } from "../../model/scope.js";
import type { Credentials } from "../../transport/tls/credentials.js";
import { MAX_PEM_BYTES, MAX_SHARED_LISTS } from "../../transport/tls/limits.js";
import type { RevocationList } from "../../transport/tls/revocations.js";

/** What a node with TLS knows to be revoked, and how it learns of more. */
export type Revoker = Pick<Credentials, "trust" | "heed" | "onChange">;

type News = Pick<RevocationNews, "offered" | "wanted" | "lists">;

/**
 * One session's part in bringing a revocation to every node. The authority's signature is all that counts, so a
 * leaf is heard like any other neighbour.
 */
export class RevocationExchange {
  readonly stop: Cancel;
  readonly #revoker: Revoker;
  readonly #host: { readonly scope: Scope; readonly log: Log };
  readonly #neighbour: string;
  /** Our lists that have been offered, and of those the ones that have been asked for. Each crosses once. */
  readonly #offered = new Set<string>();
  readonly #asked = new Set<string>();
  readonly #due: Uint8Array[] = [];
  #wanted: string[] = [];
  #hasChanged = true;
  #hasWarned = false;

  constructor(revoker: Revoker, host: { scope: Scope; log: Log }, neighbour: string, wake: () => void) {
    this.#revoker = revoker;
    this.#host = host;
    this.#neighbour = neighbour;
    this.stop = revoker.onChange(() => {
      this.#hasChanged = true;
      wake();
    });
  }

  hear({ offered, wanted, lists }: News): void {
    demand(
      [offered, wanted, lists].every(({ length }) => length <= MAX_SHARED_LISTS) &&
        lists.every(({ length }) => length <= MAX_PEM_BYTES) &&
        offered.every((digest) => /^[\da-f]{64}$/.test(digest)),
      "its news of revocations is beyond the limits",
    );
    const lacking = offered.filter((digest) => !this.#ours.some((list) => list.digest === digest));
    this.#wanted = [...this.#wanted, ...lacking].slice(-MAX_SHARED_LISTS);
    for (const { digest, der } of this.#ours) {
      if (!wanted.includes(digest) || this.#asked.has(digest)) continue;
      this.#asked.add(digest);
      this.#due.push(der);
    }
    // A list may end this very session, which is still reading its frame.
    for (const list of lists) this.#host.scope.clock.soon(() => this.#take(list));
  }

  compose(): News | undefined {
    if (!this.#hasChanged && this.#wanted.length + this.#due.length === 0) return undefined;
    const offered = this.#ours.map(({ digest }) => digest).filter((digest) => !this.#offered.has(digest));
    for (const digest of offered) this.#offered.add(digest);
    const news = { offered, wanted: this.#wanted, lists: this.#due.splice(0, 1) };
    this.#wanted = [];
    this.#hasChanged = false;
    return Object.values(news).some(({ length }) => length > 0) ? news : undefined;
  }

  get #ours(): readonly RevocationList[] {
    return this.#revoker.trust.signedLists.slice(-MAX_SHARED_LISTS);
  }

  #take(list: Uint8Array): void {
    if (this.#revoker.heed(list) || this.#hasWarned) return;
    this.#hasWarned = true;
    this.#host.log.warn(
      { code: "BAD_CERTIFICATE" },
      `Ignored a revocation list from ${this.#neighbour}: no authority in ca.crt has signed it. Give both the same ca.crt.`,
    );
  }
}
