import type { DirectoryNews, Summary } from "../../gen/hopmq/v1/directory_pb.js";
import type { Cancel } from "../../model/clock.js";
import { demand } from "../../model/errors.js";
import { compareStamps, readStamp, revives, writeStamp } from "../../routing/directory/record.js";
import type { NodeRecord, Stamp } from "../../routing/directory/record.js";
import type { Plan } from "../../routing/plan.js";
import { trusts } from "../../routing/transit.js";
import type { Confirmation } from "./canvass.js";
import type { Peer } from "../handshake.js";
import type { DirectoryHost, LinkHost } from "../host.js";
import { KeepsakeExchange } from "./keepsake-exchange.js";
import type { LeafGuard } from "../leaf-guard.js";
import { NewsLine } from "./news-line.js";
import type { OutgoingNews, Slice } from "./news-line.js";
import { ChangeReader, ChangeWriter } from "./record-changes.js";
import type { Snapshot } from "./records.js";
import { RevocationExchange } from "./revocation-exchange.js";

/** One session's part in keeping every node's directory the same. directory.proto describes what is said. */
export class DirectoryExchange {
  readonly #host: DirectoryHost;
  readonly #plan: Plan;
  readonly #neighbour: string;
  readonly #snapshot: Snapshot;
  /** Present if the neighbour may speak only for itself. */
  readonly #guard: LeafGuard | undefined;
  /** Whether that is so of this node. */
  readonly #isConfined: boolean;
  readonly #wake: () => void;
  readonly #line = new NewsLine();
  readonly #writer: ChangeWriter;
  readonly #reader: ChangeReader;
  readonly #keepsakes: KeepsakeExchange;
  readonly #revocations: RevocationExchange | undefined;
  readonly #stops: Cancel[];
  /** What the neighbour had at its Hello. Undefined until its summary has come, if it has to send one. */
  #theirs: ReadonlyMap<string, Stamp> | undefined;
  /** Newer records that it has had since, from us or by its own account. */
  readonly #theirsSince = new Map<string, Stamp>();
  // What is still to be said.
  #summary: OutgoingNews["summary"];
  readonly #changed = new Set<string>();
  readonly #rumoured = new Set<string>();
  readonly #asks = new Map<string, Stamp>();
  readonly #confirmations = new Map<string, Confirmation>();

  /** `snapshot` is what our Hello described. `wake` is called whenever there is something to say. */
  constructor(
    { directory: host, plan, revoker, scope, log }: LinkHost,
    peer: Peer,
    snapshot: Snapshot,
    guard: LeafGuard | undefined,
    wake: () => void,
  ) {
    const { records, hearsay, canvass } = host;
    this.#host = host;
    this.#plan = plan;
    this.#neighbour = peer.neighbour.name;
    this.#snapshot = snapshot;
    this.#guard = guard;
    this.#isConfined = plan.policy.confines(plan.node);
    this.#wake = wake;
    this.#writer = new ChangeWriter((node) => this.#common(node));
    this.#reader = new ChangeReader(
      (node) => this.#common(node),
      (node) => records.concerns(node),
      (node) => !guard || node === this.#neighbour,
    );
    if (Buffer.compare(peer.directoryDigest, snapshot.digest) === 0) this.#theirs = snapshot.records;
    else this.#summary = { stamps: Array.from(snapshot.records.values(), writeStamp) };
    this.#keepsakes = new KeepsakeExchange(host, peer, guard !== undefined, wake);
    for (const { node } of records) this.#changed.add(node);
    for (const { node } of hearsay) this.#rumoured.add(node);
    this.#stops = [
      records.onChange(({ node }) => {
        // With automatic routing it may become known only now that the neighbour is a leaf, or who it is that it has named.
        this.#noteHearsay(node === this.#neighbour ? (this.#theirs?.keys() ?? []) : [node]);
        this.#rumoured.add(node);
        this.#say(() => this.#changed.add(node));
      }),
      hearsay.onStamp(({ node }) => this.#say(() => this.#rumoured.add(node))),
      this.#keepsakes.stop,
    ];
    this.#revocations = revoker && new RevocationExchange(revoker, { scope, log }, this.#neighbour, wake);
    if (this.#revocations) this.#stops.push(this.#revocations.stop);
    // Otherwise a question stays open until the two ends have the same topology, which takes a new session.
    if (Buffer.compare(peer.graphDigest, canvass.graphDigest) === 0)
      this.#stops.push(
        canvass.attach(this.#neighbour, (stamp) => this.#say(() => this.#asks.set(stamp.node, stamp))),
      );
  }

  /**
   * Whether this node has every subscription that the neighbour knows it to have had. Until then it takes no
   * messages: after a wipe, it would find nobody for the publications that have waited for it.
   */
  get restored(): boolean {
    return this.#keepsakes.restored;
  }

  /** Whether it passes records on. It has to know what the neighbour has, and a wiped node has to be restored first. */
  get isTelling(): boolean {
    return this.restored && this.#theirs !== undefined;
  }

  nextSlice(sliceBytes: number): Slice | undefined {
    return this.#line.nextSlice(sliceBytes, () => this.#compose());
  }

  receive(slice: Slice): void {
    const news = this.#line.receive(slice);
    if (news) this.#say(() => this.#hear(news));
  }

  stop(): void {
    for (const stop of this.#stops) stop();
  }

  #say(note: () => unknown): void {
    note();
    this.#wake();
  }

  #hear(news: DirectoryNews): void {
    this.#keepsakes.hear(news);
    if (news.summary) this.#hearSummary(news.summary);
    this.#hearRecords(this.#reader.read(news));
    if (!this.#guard) for (const stamp of news.hearsay) this.#host.hearsay.note(readStamp(stamp));
    this.#hearQuestions(news.asks.map(readStamp));
    for (const { stamp, view } of news.confirmations)
      this.#host.canvass.confirmed({ stamp: readStamp(stamp), view }, this.#neighbour);
    if (news.revocations) this.#revocations?.hear(news.revocations);
  }

  #hearRecords(heard: readonly NodeRecord[]): void {
    const { records } = this.#host;
    const guard = this.#guard;
    const taken = guard ? heard.filter((record) => guard.takes(record)) : heard;
    for (const record of heard) {
      // The names that a leaf makes up must take no room.
      if (guard && record.node !== this.#neighbour && !records.get(record.node)) continue;
      this.#theirsSince.set(record.node, stampOf(record));
      if (guard) this.#changed.add(record.node);
    }
    records.take(taken);
  }

  #hearQuestions(stamps: readonly Stamp[]): void {
    const { records, canvass } = this.#host;
    for (const stamp of stamps.filter(({ node }) => records.concerns(node))) {
      // Nobody has cause to ask about our own record, and that must not displace our own question.
      if (stamp.node === this.#host.node) continue;
      if (this.#guard && !this.#guard.speaksFor(stamp.node, "a question about the record")) continue;
      const answer = (view: number): void =>
        this.#say(() => this.#confirmations.set(stamp.node, { stamp, view }));
      canvass.ask(stamp, answer, this.#neighbour);
    }
  }

  #hearSummary({ stamps }: Summary): void {
    demand(this.#theirs === undefined, "it sent a summary unasked");
    const known = stamps.map(readStamp).filter(({ node }) => this.#host.records.concerns(node));
    this.#theirs = new Map(known.map((stamp) => [stamp.node, stamp]));
    this.#noteHearsay(this.#theirs.keys());
  }

  /** A leaf keeps others' records to itself, even if only its own file calls it one. Any other neighbour sends them. */
  #noteHearsay(nodes: Iterable<string>): void {
    if (trusts(this.#plan, this.#neighbour)) return;
    for (const node of nodes) {
      const stamp = this.#theirs?.get(node);
      if (stamp && node !== this.#neighbour) this.#host.hearsay.note(stamp);
    }
  }

  #compose(): OutgoingNews | undefined {
    const news: OutgoingNews = this.#keepsakes.compose();
    if (this.#summary) news.summary = this.#summary;
    if (this.isTelling && this.#changed.size > 0) {
      const written = this.#writer.write(this.#takeChanged());
      if (written.changes.length > 0 || written.forgetOffers) Object.assign(news, written);
    }
    const hearsay = this.#takeRumoured();
    if (hearsay.length > 0) news.hearsay = hearsay.map(writeStamp);
    if (this.#asks.size > 0) news.asks = Array.from(this.#asks.values(), writeStamp);
    if (this.#confirmations.size > 0)
      news.confirmations = Array.from(this.#confirmations.values(), ({ stamp, view }) => ({
        stamp: writeStamp(stamp),
        view,
      }));
    const revocations = this.#revocations?.compose();
    if (revocations) news.revocations = revocations;
    this.#summary = undefined;
    this.#asks.clear();
    this.#confirmations.clear();
    return Object.keys(news).length > 0 ? news : undefined;
  }

  *#takeChanged(): Iterable<NodeRecord> {
    for (const node of this.#changed) {
      this.#changed.delete(node);
      const record = this.#host.records.get(node);
      if (!record || !this.#isNews(record)) continue;
      this.#theirsSince.set(node, stampOf(record));
      yield record;
    }
  }

  /** Records go first, as they make their nodes known. A leaf passes no hearsay on, so it is told only of its own. */
  #takeRumoured(): Stamp[] {
    if (this.#rumoured.size === 0 || !this.isTelling || this.#changed.size > 0) return [];
    const nodes = [...this.#rumoured].filter((node) => !this.#guard || node === this.#neighbour);
    this.#rumoured.clear();
    return this.#isConfined ? [] : nodes.flatMap((node) => this.#host.hearsay.get(node) ?? []);
  }

  /** A leaf cannot make a record lapse for others. It tells of the lapse, and is given the record again. */
  #isNews(record: NodeRecord): boolean {
    if (this.#isConfined && record.node !== this.#host.node && !record.lapsed) return false;
    const theirs = this.#theirsSince.get(record.node) ?? this.#theirs?.get(record.node);
    return compareStamps(record, theirs) > 0 || (this.#guard !== undefined && revives(record, theirs));
  }

  #common(node: string): NodeRecord | undefined {
    const ours = this.#snapshot.records.get(node);
    return ours && compareStamps(ours, this.#theirs?.get(node)) === 0 ? ours : undefined;
  }
}

function stampOf({ node, version, mark, lapsed }: Stamp): Stamp {
  return { node, version, mark, lapsed };
}
