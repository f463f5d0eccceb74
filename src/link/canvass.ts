import { createHash } from "node:crypto";
import type { Cancel } from "../model/clock.js";
import { pathsTo } from "../routing/cheapest-paths.js";
import { buildGraph } from "../routing/graph.js";
import type { Graph } from "../routing/graph.js";
import type { Plan } from "../routing/plan.js";
import type { Stamp } from "../routing/record.js";
import { findVertex } from "../routing/routing-table.js";
import type { Committer } from "../store/committer.js";
import type { Topology } from "../topology/topology.js";
import type { Records } from "./records.js";

const DIGEST_BYTES = 8;

interface Question {
  readonly stamp: Stamp;
  /** The neighbours that have yet to confirm. */
  readonly waitingFor: Set<string>;
  /** Until it has been called. */
  answer: (() => void) | undefined;
}

/**
 * Finds out when a record has reached every node. The routes that lead to the record's node make a tree. The
 * question goes out along it, and each node confirms once it has the record and all beyond it have confirmed.
 * Nothing of this is stored: an open question is asked again in each new session.
 */
export class Canvass {
  /** Nodes that differ in this may see different trees, and each leave a third for the other to ask. */
  readonly graphDigest: Uint8Array;
  readonly #plan: Plan;
  readonly #committer: Committer;
  readonly #records: Records;
  /** By the node whose record it is about. */
  readonly #questions = new Map<string, Question>();
  /** By neighbour, how to ask it, while it has a session. */
  readonly #askers = new Map<string, (stamp: Stamp) => void>();
  readonly #branches = new Map<string, string[]>();
  #graph: Graph | undefined;

  constructor(plan: Plan, committer: Committer, records: Records) {
    this.graphDigest = digestOf(plan.topology);
    this.#plan = plan;
    this.#committer = committer;
    this.#records = records;
    records.onChange(({ node }) => this.#review(node));
  }

  /** The neighbours that have yet to confirm this node's own record. */
  get waitingFor(): string[] {
    return [...(this.#questions.get(this.#plan.node)?.waitingFor ?? [])];
  }

  /** A later question about the same node takes this one's place, and `answer` is then never called. */
  ask(stamp: Stamp, answer: () => void): void {
    const { node } = stamp;
    const earlier = this.#questions.get(node);
    const waitingFor =
      earlier && isSame(earlier.stamp, stamp) ? earlier.waitingFor : new Set(this.#branchesFrom(node));
    this.#questions.set(node, { stamp, waitingFor, answer });
    if (waitingFor !== earlier?.waitingFor)
      for (const neighbour of waitingFor) this.#askers.get(neighbour)?.(stamp);
    this.#review(node);
  }

  confirmed(stamp: Stamp, neighbour: string): void {
    const question = this.#questions.get(stamp.node);
    if (question && isSame(question.stamp, stamp) && question.waitingFor.delete(neighbour))
      this.#review(stamp.node);
  }

  /** A session has begun. `ask` gets each question for that neighbour, those that are open first. */
  attach(neighbour: string, ask: (stamp: Stamp) => void): Cancel {
    this.#askers.set(neighbour, ask);
    for (const { stamp, waitingFor } of this.#questions.values()) if (waitingFor.has(neighbour)) ask(stamp);
    return () => void this.#askers.delete(neighbour);
  }

  #review(node: string): void {
    const question = this.#questions.get(node);
    const record = this.#records.get(node);
    if (!question?.answer || question.waitingFor.size > 0) return;
    if (record?.mark !== question.stamp.mark || record.version < question.stamp.version) return;
    // A later record of ours is asked about in its turn, unless it is from before a restore, and may lack anything.
    if (node === this.#plan.node && record.version > question.stamp.version) return;
    this.#committer.afterCommit(question.answer);
    question.answer = undefined;
  }

  /** The neighbours whose route to `root` leads through this node. */
  #branchesFrom(root: string): string[] {
    const { node, neighbours, settings, topology } = this.#plan;
    if (root !== node && (!settings.transit || neighbours.size < 2)) return [];
    const known = this.#branches.get(root);
    if (known) return known;
    const graph = (this.#graph ??= buildGraph(topology));
    const paths = pathsTo(graph, findVertex(graph, root));
    const branches = [...neighbours.keys()].filter(
      (name) => paths[findVertex(graph, name).rank]?.via.name === node,
    );
    this.#branches.set(root, branches);
    return branches;
  }
}

function digestOf({ nodes, links }: Topology): Uint8Array {
  const facts = new Set([
    ...Array.from(nodes.values(), ({ name, transit }) => `${name} ${transit}`),
    ...links.map(({ from, to, cost }) => `${[from, to].sort().join(" ")} ${cost}`),
  ]);
  return createHash("sha256")
    .update([...facts].sort().join("\n"))
    .digest()
    .subarray(0, DIGEST_BYTES);
}

function isSame(a: Stamp, b: Stamp): boolean {
  return a.version === b.version && a.mark === b.mark;
}
