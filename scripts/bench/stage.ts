import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stopServers } from "./server.js";

/** What one section has set up. It is all taken down before the next begins. */
export class Stage {
  /** Whether the work is cut down to a check of correctness. */
  readonly quick: boolean;
  /** Where the nodes write CPU profiles, if they do. */
  readonly profiles: string | undefined;
  readonly #root = mkdtempSync(join(tmpdir(), "hopmq-bench-"));
  readonly #closers: (() => Promise<unknown>)[] = [];
  readonly #destroyers: (() => Promise<unknown>)[] = [];

  constructor(quick: boolean, profiles: string | undefined) {
    this.quick = quick;
    this.profiles = profiles;
  }

  /** How many messages to use in place of `count`. */
  scaled(count: number): number {
    return this.quick ? Math.ceil(count / 50) : count;
  }

  directory(): string {
    return mkdtempSync(join(this.#root, "data-"));
  }

  onClear(close: () => Promise<unknown>): void {
    this.#closers.push(close);
  }

  onDestroy(destroy: () => Promise<unknown>): void {
    this.#destroyers.push(destroy);
  }

  /** Closes the clients and stops the servers. The stage can be used again. */
  async clear(): Promise<void> {
    for (const close of this.#closers.splice(0).reverse()) await close();
    await stopServers("SIGTERM");
  }

  /** Leaves nothing behind, whatever state the section is in. */
  async destroy(): Promise<void> {
    await stopServers("SIGKILL");
    for (const destroy of this.#destroyers.splice(0)) await destroy();
    rmSync(this.#root, { recursive: true, force: true });
  }
}
