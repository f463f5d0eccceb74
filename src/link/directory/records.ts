import { createHash } from "node:crypto";
import { DirectoryRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { DirectoryRecord } from "../../gen/hopmq/store/v1/records_pb.js";
import type { Cancel } from "../../model/clock.js";
import type { Directory } from "../../routing/directory/directory.js";
import { Facts } from "../../routing/facts.js";
import { Lister } from "../../routing/directory/lister.js";
import { byOfferKey } from "../../routing/directory/offers.js";
import type { Plan } from "../../routing/plan.js";
import {
  compareStamps,
  lapsedRecord,
  readOffer,
  readStamp,
  revives,
  writeStamp,
} from "../../routing/directory/record.js";
import type { NodeRecord } from "../../routing/directory/record.js";
import type { Committer } from "../../store/committer.js";
import { PREFIX } from "../../store/keys.js";
import { MAX_NODES } from "../../topology/limits.js";

/** The records at one moment. Two nodes with the same digest have the same records. */
export interface Snapshot {
  readonly records: ReadonlyMap<string, NodeRecord>;
  readonly digest: Uint8Array;
}

const DIGEST_BYTES = 16;

/** The newest record of every node, kept on disk, and in step with the directory and the plan. */
export class Records implements Iterable<NodeRecord> {
  readonly #plan: Plan;
  readonly #committer: Committer;
  readonly #lister: Lister;
  readonly #facts = new Facts();
  readonly #records = new Map<string, NodeRecord>();
  readonly #listeners = new Set<(record: NodeRecord) => void>();
  #snapshot: Snapshot | undefined;

  constructor(plan: Plan, committer: Committer, directory: Directory, saved: readonly DirectoryRecord[]) {
    this.#plan = plan;
    this.#committer = committer;
    this.#lister = new Lister(plan, directory);
    plan.onChange(() => {
      for (const record of this) this.#lister.list(record);
    });
    for (const { stamp, offers } of saved) {
      const record = { ...readStamp(stamp), offers: byOfferKey(offers.map(readOffer)) };
      if (this.concerns(record.node)) this.#replace(record);
      else committer.delete(PREFIX.directory + record.node);
    }
    plan.follow(this.#facts);
  }

  get snapshot(): Snapshot {
    return (this.#snapshot ??= { records: new Map(this.#records), digest: digestOf(this.#records) });
  }

  get(node: string): NodeRecord | undefined {
    return this.#records.get(node);
  }

  /**
   * Records of nodes that are not in the topology are ignored. With automatic routing a record is how a node becomes
   * known, and it stays when the node has left, or the first neighbour to be met would bring it back.
   */
  concerns(node: string): boolean {
    const { nodes, routing } = this.#plan.topology;
    return (
      nodes.has(node) || (routing === "auto" && (this.#records.has(node) || this.#records.size < MAX_NODES))
    );
  }

  /** Keeps each record, unless a newer one is known. The plan is made anew once for all of them. */
  take(records: readonly NodeRecord[]): void {
    const newer: NodeRecord[] = [];
    for (const record of records) {
      if (!this.concerns(record.node) || !this.#wins(record)) continue;
      newer.push(record);
      this.#replace(record);
      this.#committer.put(PREFIX.directory + record.node, DirectoryRecordSchema, () => ({
        stamp: writeStamp(record),
        offers: [...record.offers.values()],
      }));
    }
    this.#plan.follow(this.#facts);
    for (const record of newer) for (const listener of this.#listeners) listener(record);
  }

  /** Ends the transient offers of the nodes beyond a link that is down. One that is alive makes them again. */
  lapseBeyond(neighbour: string): void {
    const beyond = [...this].filter(({ node }) => this.#plan.routes.get(node)?.via === neighbour);
    this.take(beyond.flatMap((record) => lapsedRecord(record) ?? []));
  }

  onChange(listener: (record: NodeRecord) => void): Cancel {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  [Symbol.iterator](): Iterator<NodeRecord> {
    return this.#records.values();
  }

  /** Nobody takes a leaf's word for a lapse, so no newer record would come to end it. */
  #wins(record: NodeRecord): boolean {
    const { node, policy } = this.#plan;
    const known = this.#records.get(record.node);
    return (
      compareStamps(record, known) > 0 ||
      (record.node !== node && policy.confines(node) && revives(record, known))
    );
  }

  #replace(record: NodeRecord): void {
    const { node, offers } = record;
    const before = this.#records.get(node)?.offers;
    this.#records.set(node, record);
    this.#snapshot = undefined;
    // This node's own verdicts take effect only here, as others can hear of them.
    for (const [key, offer] of before ?? []) if (!offers.has(key)) this.#facts.remove(node, offer);
    for (const [key, offer] of offers) if (!before?.has(key)) this.#facts.add(node, offer);
    this.#lister.list(record);
  }
}

function digestOf(records: ReadonlyMap<string, NodeRecord>): Uint8Array {
  if (records.size === 0) return new Uint8Array();
  const stamps = Array.from(
    records.values(),
    ({ node, version, mark, lapsed }) => `${node} ${version} ${mark} ${lapsed}`,
  );
  return createHash("sha256").update(stamps.sort().join("\n")).digest().subarray(0, DIGEST_BYTES);
}
