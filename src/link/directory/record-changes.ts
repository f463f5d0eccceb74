import type { MessageInitShape } from "@bufbuild/protobuf";
import type { DirectoryNews, RecordChangeSchema } from "../../gen/hopmq/v1/directory_pb.js";
import { demand } from "../../model/errors.js";
import { groupBy } from "../../model/group-by.js";
import { MAX_BINDINGS } from "../../model/limits.js";
import { MiB } from "../../model/units.js";
import { offerKey } from "../../routing/directory/offers.js";
import type { Offer } from "../../routing/directory/offers.js";
import { readOffer, readStamp, writeStamp } from "../../routing/directory/record.js";
import type { NodeRecord } from "../../routing/directory/record.js";
import { MAX_NODES } from "../../topology/limits.js";

export interface WrittenChanges {
  readonly forgetOffers: boolean;
  readonly offers: Offer[];
  readonly changes: MessageInitShape<typeof RecordChangeSchema>[];
}

/** The record that both ends had for a node when the session began, if they had the same. */
type Common = (node: string) => NodeRecord | undefined;

/** A node's bindings, declared and added; each of its links, and a verdict on each; its kind, and its presence. */
const MAX_RECORD_OFFERS = 2 * MAX_BINDINGS + 2 * MAX_NODES + 2;

/** A message is closed once it has this many additions and removals, or this much new text. */
const CHANGES_PER_MESSAGE = 50_000;
const CHARACTERS_PER_MESSAGE = MiB;
/** The last record may take out all of a node's offers and put in as many others. */
const MAX_CHANGES = CHANGES_PER_MESSAGE + 2 * MAX_RECORD_OFFERS + 1;

/** The writer empties the session's list of offers once it has this many. */
const REMEMBERED_OFFERS = 100_000;
const MAX_OFFERS = REMEMBERED_OFFERS + MAX_CHANGES;

/** Says records in few bytes: as changes, each offer once in a session, and nodes that are alike together. */
export class ChangeWriter {
  readonly #common: Common;
  readonly #sent = new Map<string, NodeRecord>();
  readonly #places = new Map<string, number>();

  constructor(common: Common) {
    this.#common = common;
  }

  /** Takes from `records` as many as make one message. */
  write(records: Iterable<NodeRecord>): WrittenChanges {
    const forgetOffers = this.#places.size >= REMEMBERED_OFFERS;
    if (forgetOffers) this.#places.clear();
    const offers: Offer[] = [];
    let [count, characters] = [0, 0];
    const placeOf = ([key, offer]: [string, Offer]): number => {
      count++;
      const known = this.#places.get(key);
      if (known !== undefined) return known;
      characters += key.length;
      offers.push(offer);
      return this.#places.set(key, this.#places.size).size - 1;
    };
    const single = [];
    for (const record of records) {
      const base = (this.#sent.get(record.node) ?? this.#common(record.node))?.offers;
      const added = [...record.offers].filter(([key]) => !base?.has(key)).map(placeOf);
      const removed = [...(base ?? [])].filter(([key]) => !record.offers.has(key)).map(placeOf);
      single.push({
        record,
        incremental: base !== undefined,
        added: added.sort(byValue),
        removed: removed.sort(byValue),
      });
      this.#sent.set(record.node, record);
      if (++count >= CHANGES_PER_MESSAGE || characters >= CHARACTERS_PER_MESSAGE) break;
    }
    const alike = groupBy(
      single,
      ({ incremental, added, removed }) => `${incremental} ${added.join()} ${removed.join()}`,
    );
    const changes = alike.map((group) => {
      const { incremental, added, removed } = group[0];
      return { stamps: group.map(({ record }) => writeStamp(record)), incremental, added, removed };
    });
    return { forgetOffers, offers, changes };
  }
}

/** Reads what a ChangeWriter wrote. */
export class ChangeReader {
  readonly #common: Common;
  readonly #concerns: (node: string) => boolean;
  readonly #speaksFor: (node: string) => boolean;
  readonly #heard = new Map<string, NodeRecord>();
  #offers: [key: string, offer: Offer][] = [];

  /** Of the record of a node that the writer does not speak for, only the stamp is read. */
  constructor(common: Common, concerns: (node: string) => boolean, speaksFor: (node: string) => boolean) {
    this.#common = common;
    this.#concerns = concerns;
    this.#speaksFor = speaksFor;
  }

  read({ forgetOffers, offers, changes }: DirectoryNews): NodeRecord[] {
    if (forgetOffers) this.#offers = [];
    const count = changes.reduce(
      (sum, { stamps, added, removed }) => sum + stamps.length * (1 + added.length + removed.length),
      0,
    );
    demand(
      count <= MAX_CHANGES && this.#offers.length + offers.length <= MAX_OFFERS,
      "news of the directory is too long",
    );
    for (const offer of offers.map(readOffer)) this.#offers.push([offerKey(offer), offer]);

    const stamps = changes.flatMap((change) =>
      change.stamps.map((stamp) => ({ change, stamp: readStamp(stamp) })),
    );
    demand(
      new Set(stamps.map(({ stamp }) => stamp.node)).size === stamps.length,
      "news has two records of one node",
    );
    return stamps
      .filter(({ stamp }) => this.#concerns(stamp.node))
      .map(({ change: { incremental, added, removed }, stamp }) => {
        if (!this.#speaksFor(stamp.node)) return { ...stamp, offers: new Map() };
        const base = incremental ? (this.#heard.get(stamp.node) ?? this.#common(stamp.node)) : undefined;
        demand(base !== undefined || !incremental, "a change builds on nothing");
        const record = { ...stamp, offers: new Map(base?.offers) };
        for (const place of removed) record.offers.delete(this.#offerAt(place)[0]);
        for (const place of added) record.offers.set(...this.#offerAt(place));
        demand(record.offers.size <= MAX_RECORD_OFFERS, "a record has too many offers");
        this.#heard.set(stamp.node, record);
        return record;
      });
  }

  #offerAt(place: number): [key: string, offer: Offer] {
    const found = this.#offers[place];
    demand(found !== undefined, "a change refers to no offer");
    return found;
  }
}

function byValue(a: number, b: number): number {
  return a - b;
}
