import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { hashOf, readTokens, stateOf, TOKENS_FRESH_MS } from "../../access/tokens.js";
import type { TokenRecord } from "../../access/tokens.js";
import { systemClock } from "../../model/clock.js";
import { HopmqError, messageOf } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { formatTime } from "../../transport/tls/certificate.js";

/** Tells whose a token is. It looks at the file as requests come, so a new token works at once. */
export class Bearers {
  readonly #file: string;
  readonly #log: Log;
  /** By hash. Undefined while the file cannot be used. */
  #records: ReadonlyMap<string, TokenRecord> | undefined;
  #stamp: string | undefined;
  #lookedAt = -Infinity;
  /** The requests that come together share one look. */
  #refreshing: Promise<void> | undefined;

  constructor(file: string, log: Log) {
    this.#file = resolve(file);
    this.#log = log;
  }

  async nameOf(token: string): Promise<string> {
    const hash = hashOf(token);
    if (!this.#records?.has(hash) || systemClock.now() - this.#lookedAt >= TOKENS_FRESH_MS)
      await (this.#refreshing ??= this.#look().finally(() => (this.#refreshing = undefined)));
    if (!this.#records)
      throw badToken("The node cannot use its file of tokens, and so takes none. See its log.");
    const record = this.#records.get(hash);
    if (!record)
      throw badToken(
        "The node does not know that token. Check it, and that the node has the latest file of tokens.",
      );
    const state = stateOf(record, Date.now());
    if (state === "valid") return record.name;
    const cause = state === "revoked" ? "has been revoked" : `expired at ${formatTime(record.expiresAtMs)}`;
    throw badToken(`That token of ${record.name} ${cause}. Get another from "hopmq token issue".`);
  }

  async #look(): Promise<void> {
    const begunAt = systemClock.now();
    await this.#refresh();
    this.#lookedAt = begunAt;
  }

  async #refresh(): Promise<void> {
    const found = await stat(this.#file).catch(() => undefined);
    const stamp = found ? `${found.ino} ${found.size} ${found.ctimeMs}` : "";
    if (stamp === this.#stamp && this.#records) return;
    this.#stamp = stamp;
    try {
      this.#records = new Map((await readTokens(this.#file)).map((record) => [record.hash, record]));
    } catch (error) {
      this.#records = undefined;
      this.#log.error({ code: "BAD_TOKEN" }, `No token is taken. ${messageOf(error)}`);
    }
  }
}

export function badToken(message: string): HopmqError {
  return new HopmqError("BAD_TOKEN", message);
}
