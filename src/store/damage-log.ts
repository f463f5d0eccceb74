import type { MessageInitShape } from "@bufbuild/protobuf";
import { DamageRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { DamageSchema } from "../gen/hopmq/v1/admin_pb.js";
import { timestamp } from "../model/clock.js";
import type { Clock } from "../model/clock.js";
import type { Log } from "../model/log.js";
import type { Committer } from "./committer.js";
import { DAMAGE_KEY } from "./keys.js";

export type Damage = MessageInitShape<typeof DamageSchema>;

/** The log has every finding. The store keeps the latest, for an operator who looks weeks later. */
const KEPT = 100;

export function withDamage(known: readonly Damage[], found: readonly string[], clock: Clock): Damage[] {
  const foundAtMs = BigInt(timestamp(clock));
  return [...known, ...found.map((description) => ({ foundAtMs, description }))].slice(-KEPT);
}

/** Where damage to the store is named. Nothing damaged is served, and nothing is skipped without a word here. */
export class DamageLog {
  readonly #committer: Committer;
  readonly #clock: Clock;
  readonly #log: Log;
  #damage: Damage[];

  constructor(committer: Committer, clock: Clock, log: Log, known: Damage[]) {
    this.#committer = committer;
    this.#clock = clock;
    this.#log = log;
    this.#damage = known;
  }

  get latest(): Damage[] {
    return this.#damage;
  }

  report(description: string): void {
    this.#log.error({ code: "STORE_DAMAGED" }, description);
    this.#damage = withDamage(this.#damage, [description], this.#clock);
    this.#committer.put(DAMAGE_KEY, DamageRecordSchema, () => ({ damage: this.#damage }));
  }
}
