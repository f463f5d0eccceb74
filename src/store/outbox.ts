import type { Committer } from "./committer.js";

/** Holds what a node has to say until the changes behind it are on disk, and then says it all at once. */
export class Outbox<Item> {
  readonly #committer: Committer;
  readonly #send: (items: Item[]) => void;
  #items: Item[] = [];
  #batch = -1;

  constructor(committer: Committer, send: (items: Item[]) => void) {
    this.#committer = committer;
    this.#send = send;
  }

  add(item: Item): void {
    if (this.#batch !== this.#committer.batch) {
      const items: Item[] = [];
      this.#items = items;
      this.#batch = this.#committer.batch;
      this.#committer.afterCommit(() => this.#send(items.splice(0)));
    }
    this.#items.push(item);
  }
}
