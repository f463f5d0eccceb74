import type { DirectoryNews } from "../../gen/hopmq/v1/directory_pb.js";
import type { Cancel } from "../../model/clock.js";
import { demand } from "../../model/errors.js";
import type { Change } from "../../routing/directory/binding-set.js";
import type { Peer } from "../handshake.js";
import type { DirectoryHost } from "../host.js";
import { readKeepsake, writeKeepsake } from "./keepsakes.js";
import type { OutgoingNews } from "./news-line.js";

type News = Pick<OutgoingNews, "keepsake" | "wantKeepsake" | "returned">;

/** One session's part in leaving this node's bindings with a neighbour, in keeping the neighbour's, and in giving either back. */
export class KeepsakeExchange {
  readonly stop: Cancel;
  readonly #host: DirectoryHost;
  readonly #neighbour: string;
  /** A leaf could make up the bindings that it gave back, so it is neither left any nor asked for them. */
  readonly #isLeaf: boolean;
  readonly #wake: () => void;
  /** The last change in the keepsake that the neighbour has of ours. */
  #kept: Change | undefined;
  /** How far this node is with getting that one back, if it has to. */
  #recovery: "asked" | "adopting" | "done";
  #due: News = {};

  constructor(host: DirectoryHost, { neighbour, kept }: Peer, isLeaf: boolean, wake: () => void) {
    this.#host = host;
    this.#neighbour = neighbour.name;
    this.#isLeaf = isLeaf;
    this.#wake = wake;
    this.#kept = kept;
    this.#recovery = isLeaf || kept === undefined || host.bindings.hasSeen(kept) ? "done" : "asked";
    if (this.#recovery === "asked") this.#due.wantKeepsake = true;
    this.stop = host.bindings.onKeepsake(wake);
  }

  get restored(): boolean {
    return this.#recovery === "done";
  }

  hear({ returned, wantKeepsake, keepsake }: DirectoryNews): void {
    const { keepsakes, bindings } = this.#host;
    if (returned) {
      demand(this.#recovery === "asked", "it returned a keepsake unasked");
      this.#recovery = "adopting";
      bindings.adopt(readKeepsake(returned), () => {
        this.#recovery = "done";
        this.#wake();
      });
    }
    if (wantKeepsake) {
      const theirs = keepsakes.get(this.#neighbour);
      demand(theirs !== undefined, "it asked for a keepsake that was not offered");
      this.#due.returned = writeKeepsake(theirs);
    }
    if (keepsake) keepsakes.keep(this.#neighbour, readKeepsake(keepsake));
  }

  compose(): News {
    const news = this.#due;
    this.#due = {};
    const { bindings } = this.#host;
    const { latest } = bindings;
    // What a wiped node has so far must replace nothing.
    if (!latest || !this.restored || this.#isLeaf) return news;
    if (latest.run === this.#kept?.run && latest.counter === this.#kept.counter) return news;
    this.#kept = latest;
    return { ...news, keepsake: writeKeepsake({ latest, contents: bindings.encode() }) };
  }
}
