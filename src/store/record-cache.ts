import assert from "node:assert";
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { HopmqError } from "../model/errors.js";
import type { Committer } from "./committer.js";
import type { DamageLog } from "./damage-log.js";
import { decodeRecord } from "./record.js";

/** Above the most that one decision needs at a time: a flow to every node of the largest network. */
const CAPACITY = 32_768;

export interface RecordKind<Desc extends DescMessage, Value> {
  readonly prefix: string;
  readonly schema: Desc;
  /** What it means to have lost one, for the damage log. Undefined if the run cannot go on without it. */
  readonly ifDamaged: string | undefined;
  /** How many stay in memory, if that is to be fewer than usual. */
  readonly capacity?: number;
  /** `record` is undefined if there is none. */
  read(record: MessageShape<Desc> | undefined): Value;
  write(value: Value): MessageInitShape<Desc>;
}

/** Records of one kind, too many to keep in memory. Each is read when it is first needed. */
export class RecordCache<Desc extends DescMessage, Value> {
  readonly #committer: Committer;
  readonly #damage: DamageLog;
  readonly #kind: RecordKind<Desc, Value>;
  readonly #values = new Map<string, Value>();
  /** Those waiting for the one read under way. A second read could return what the first had outdated. */
  #waiters: (() => void)[] = [];

  constructor(committer: Committer, damage: DamageLog, kind: RecordKind<Desc, Value>) {
    this.#committer = committer;
    this.#damage = damage;
    this.#kind = kind;
  }

  /** Whether all are in memory, where they stay for the rest of this tick. If not, ask again from `wake`. */
  ready(names: readonly string[], wake: () => void): boolean {
    const missing = names.filter((name) => !this.#values.has(name));
    if (missing.length === 0) return true;
    if (this.#waiters.push(wake) === 1) this.#load(missing);
    return false;
  }

  get(name: string): Value {
    const value = this.#values.get(name);
    assert(value !== undefined, `${name} was not ready`);
    return value;
  }

  set(name: string, value: Value): void {
    this.#values.set(name, value);
    this.#committer.put(this.#kind.prefix + name, this.#kind.schema, () => this.#kind.write(value));
  }

  /** Sets one that is new, and so was never read. Those that were ready may have to make room for it. */
  add(name: string, value: Value): void {
    this.#makeRoom(1);
    this.set(name, value);
  }

  delete(name: string): void {
    this.#values.set(name, this.#kind.read(undefined));
    this.#committer.delete(this.#kind.prefix + name);
  }

  #makeRoom(count: number): void {
    const { capacity = CAPACITY } = this.#kind;
    for (const name of this.#values.keys()) {
      if (this.#values.size + count <= capacity) break;
      this.#values.delete(name);
    }
  }

  #load(names: readonly string[]): void {
    const { prefix, schema, ifDamaged } = this.#kind;
    const keys = names.map((name) => prefix + name);
    this.#committer.read(keys, (values) => {
      this.#makeRoom(names.length);
      for (const [index, name] of names.entries()) {
        const value = values[index];
        const record = value && decodeRecord(prefix + name, schema, value);
        if (value && !record) {
          if (!ifDamaged) throw new HopmqError("STORE_DAMAGED", `The record ${prefix}${name} is damaged.`);
          this.#damage.report(`The record ${prefix}${name} is damaged, so ${ifDamaged}.`);
          this.#committer.delete(prefix + name);
        }
        this.#values.set(name, this.#kind.read(record));
      }
      for (const wake of this.#waiters.splice(0)) wake();
    });
  }
}
