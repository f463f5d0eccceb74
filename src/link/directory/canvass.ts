import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import type { Cancel } from "../../model/clock.js";
import type { Description } from "../../routing/description.js";
import { linkName } from "../../routing/graph.js";
import type { Plan } from "../../routing/plan.js";
import { compareStamps } from "../../routing/directory/record.js";
import type { Stamp } from "../../routing/directory/record.js";
import { treeAround } from "../../routing/routes-around.js";
import type { Committer } from "../../store/committer.js";
import { MAX_NODES } from "../../topology/limits.js";
import type { Topology } from "../../topology/topology.js";
import type { Records } from "./records.js";

const DIGEST_BYTES = 8;

export interface Confirmation {
  readonly stamp: Stamp;
  /** Names the failed links and the descriptions that shaped the tree. */
  readonly view: number;
}

interface Question {
  readonly stamp: Stamp;
  /** The neighbours that have yet to confirm. */
  waitingFor: Set<string>;
  /** By who has asked, until they have been called. While routes change, that can be more than one. */
  readonly answers: Map<string, (view: number) => void>;
}

/**
 * Finds out when a record has reached every node. The routes that lead to the record's node make a tree. The
 * question goes out along it, and each node confirms once it has the record and all beyond it have confirmed.
 * Nothing of this is stored: an open question is asked again in each new session.
 *
 * Nodes that differ on which links have failed see different trees, and could each leave a third for the other
 * to ask. So a confirmation counts only between nodes that have the same view, and a new view starts afresh.
 */
export class Canvass {
  /** The same goes for nodes that differ in this. */
  readonly graphDigest: Uint8Array;
  readonly #plan: Plan;
  readonly #committer: Committer;
  readonly #records: Records;
  /** By the node whose record it is about. */
  readonly #questions = new Map<string, Question>();
  /** By neighbour, how to ask it, while it has a session. */
  readonly #askers = new Map<string, (stamp: Stamp) => void>();
  readonly #branches = new Map<string, string[]>();
  #view: number;

  constructor(plan: Plan, committer: Committer, records: Records) {
    this.graphDigest = digestOf(plan.topology);
    this.#plan = plan;
    this.#committer = committer;
    this.#records = records;
    this.#view = viewOf(plan);
    records.onChange(({ node }) => this.#review(node));
    plan.onChange(() => this.#startAfresh());
  }

  /** The neighbours that have yet to confirm this node's own record. */
  get waitingFor(): string[] {
    return [...(this.#questions.get(this.#plan.node)?.waitingFor ?? [])];
  }

  /** A later question about the same node takes this one's place, and `answer` is then never called. */
  ask(stamp: Stamp, answer: (view: number) => void, asker = this.#plan.node): void {
    const { node } = stamp;
    let question = this.#questions.get(node);
    if (!question || !isSame(question.stamp, stamp)) {
      if (!question && this.#questions.size >= MAX_NODES && asker !== this.#plan.node) return;
      // From a neighbour that the tree used to come by, an old question can arrive late.
      const isAwaited = question && question.answers.size > 0 && !question.answers.has(asker);
      if (isAwaited && compareStamps(stamp, question?.stamp) < 0) return;
      question = { stamp, waitingFor: new Set(), answers: new Map() };
      this.#questions.set(node, question);
      this.#passOn(question);
    }
    question.answers.set(asker, answer);
    this.#review(node);
  }

  confirmed({ stamp, view }: Confirmation, neighbour: string): void {
    const question = this.#questions.get(stamp.node);
    if (!question || !isSame(question.stamp, stamp) || !question.waitingFor.has(neighbour)) return;
    if (view !== this.#view) return this.#askers.get(neighbour)?.(stamp);
    question.waitingFor.delete(neighbour);
    this.#review(stamp.node);
  }

  /** A session has begun. `ask` gets each question for that neighbour, those that are open first. */
  attach(neighbour: string, ask: (stamp: Stamp) => void): Cancel {
    this.#askers.set(neighbour, ask);
    for (const { stamp, waitingFor } of this.#questions.values()) if (waitingFor.has(neighbour)) ask(stamp);
    return () => void this.#askers.delete(neighbour);
  }

  #passOn(question: Question): void {
    question.waitingFor = new Set(this.#branchesFrom(question.stamp.node));
    for (const neighbour of question.waitingFor) this.#askers.get(neighbour)?.(question.stamp);
  }

  #startAfresh(): void {
    this.#view = viewOf(this.#plan);
    this.#branches.clear();
    for (const [node, question] of this.#questions) {
      if (question.answers.size === 0) this.#questions.delete(node);
      else this.#passOn(question);
      this.#review(node);
    }
  }

  #review(node: string): void {
    const question = this.#questions.get(node);
    const record = this.#records.get(node);
    if (!question || question.waitingFor.size > 0) return;
    if (record?.mark !== question.stamp.mark || record.version < question.stamp.version) return;
    // A later record of ours is asked about in its turn, unless it is from before a restore, and may lack anything.
    if (node === this.#plan.node && record.version > question.stamp.version) return;
    const view = this.#view;
    for (const answer of question.answers.values()) this.#committer.afterCommit(() => answer(view));
    question.answers.clear();
  }

  /** The neighbours whose route to `root` leads through this node. */
  #branchesFrom(root: string): string[] {
    const { node, neighbours, settings, network, failures } = this.#plan;
    if (root !== node && (!settings.transit || neighbours.size < 2)) return [];
    // With automatic routing a question can come before the records that make sense of it. They bring a new view.
    if (!network.nodes.has(root)) return [];
    const known = this.#branches.get(root);
    if (known) return known;
    const nextHop = treeAround(network, root, failures);
    const branches = [...neighbours.keys()].filter((name) => name !== root && nextHop(name) === node);
    this.#branches.set(root, branches);
    return branches;
  }
}

function digestOf({ routing, nodes, links }: Topology): Uint8Array {
  // Then files differ as a rule, and the view stands for the network too.
  if (routing === "auto") return new Uint8Array();
  const facts = new Set([
    ...Array.from(nodes.values(), ({ name, transit }) => `${name} ${transit}`),
    ...links.map(({ from, to, cost, backup }) => `${linkName(from, to)} ${cost} ${backup}`),
  ]);
  return createHash("sha256")
    .update([...facts].sort().join("\n"))
    .digest()
    .subarray(0, DIGEST_BYTES);
}

function viewOf({ node: self, failures, heard, description }: Plan): number {
  let view = crc32(
    Array.from(failures, (failure) => failure.join(" "))
      .sort()
      .join("\n"),
  );
  for (const [node, said] of heard) if (node !== self) view ^= checksumOf(node, said);
  return (description ? view ^ checksumOf(self, description) : view) >>> 0;
}

const checksums = new WeakMap<Description, number>();

/** Not a CRC, in which like changes to two nodes would cancel out. */
function checksumOf(node: string, description: Description): number {
  let checksum = checksums.get(description);
  if (checksum === undefined) {
    const links = Array.from(description.links, ([peer, { cost, backup }]) => `${peer} ${cost} ${backup}`);
    checksum = createHash("sha256")
      .update([node, description.transit, ...links.sort()].join("\n"))
      .digest()
      .readInt32BE();
    checksums.set(description, checksum);
  }
  return checksum;
}

function isSame(a: Stamp, b: Stamp): boolean {
  return a.version === b.version && a.mark === b.mark;
}
