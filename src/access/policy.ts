import { parseAddress } from "../model/address.js";
import { isLoopback } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { describeIdentity } from "../model/identity.js";
import { OWN_SENDERS } from "../model/names.js";
import { printable } from "../model/text.js";
import { grantsOf } from "../topology/resolve-access.js";
import type { Topology } from "../topology/topology.js";
import type { Party } from "../transport/network.js";
import { ADMIN, describeNeed, needsToSend } from "./need.js";
import type { Need } from "./need.js";
import { Rights } from "./rights.js";

/** Why a need is not met, or undefined if it is. */
export type Judge = (need: Need) => HopmqError | undefined;

/** Who may do what, by one node's copy of the topology. It only decides: it has no effects, and knows no door. */
export class Policy {
  readonly node: string;
  /** Whether the topology has `access`, so that what it does not allow is refused. */
  readonly restricts: boolean;
  /** With neither `tls` nor `access`, anybody may take any name, and so everybody is trusted. */
  readonly distrustsLeaves: boolean;
  /** Whether links run beyond loopback in plain text, so that a stranger could pass for a neighbour. */
  readonly isExposed: boolean;
  readonly #topology: Topology;
  readonly #ofNodes = new Map<string, Rights>();

  constructor(topology: Topology, node: string) {
    this.node = node;
    this.restricts = topology.access !== undefined;
    this.distrustsLeaves = this.restricts || topology.tls !== undefined;
    this.isExposed =
      topology.insecure &&
      !topology.tls &&
      [...topology.nodes.values()].some(({ listen }) => !listen.every(isLoopback));
    this.#topology = topology;
  }

  /** Whether this may enter the network at `node`, whoever brings it. */
  allowsNode(node: string, need: Need): boolean {
    return !this.restricts || this.#rightsOfNode(node).allows(need) || this.#isScheduled(node, need);
  }

  refusalOfNode(node: string, need: Need): HopmqError | undefined {
    if (this.allowsNode(node, need)) return undefined;
    return this.#denied(`the node ${node}`, need, remedyFor(need, "nodes", node));
  }

  /** The same, but only for what goes beyond `node`: its own queues are its own affair. */
  refusalBeyond(node: string, need: Need): HopmqError | undefined {
    const { right, on } = need;
    const stays = right === "send" ? on.endsWith(`@${node}`) : !OUTWARD.includes(right);
    return stays ? undefined : this.refusalOfNode(node, need);
  }

  /** Whether a node may speak only for itself. It goes by this node's file, and never by what that one says. */
  confines(node: string): boolean {
    return this.distrustsLeaves && this.#topology.nodes.get(node)?.transit === false;
  }

  /** `what` is as in "messages of hq". */
  notItsOwn(leaf: string, what: string): HopmqError {
    const remedy = `If it is to be trusted with that, give it "transit: true" in the topology of ${this.node}.`;
    return new HopmqError("ACCESS_DENIED", `${leaf} is a leaf, and may not pass on ${what}. ${remedy}`);
  }

  /** For whoever calls this node as a client. */
  judgeOf(party: Party): Judge {
    const { identity, loopback, vouchedFor } = party;
    if (vouchedFor && !this.restricts) return () => undefined;
    if (identity?.kind === "client") return this.#judgeOfClient(identity.name, party);
    if (identity && identity.name !== this.node) return (need) => this.#refusalOfVisitor(identity.name, need);
    // Whoever has the node's key, or is on its machine when there are no keys, could as well read its disk.
    const isOperator = identity !== undefined || loopback;
    return (need) => {
      if (need.right === "admin") return isOperator ? undefined : this.#notFromAfar(party);
      if (need.right === "connect" || (need.right === "receive" && isOperator)) return undefined;
      return this.refusalOfNode(this.node, need);
    };
  }

  #judgeOfClient(client: string, party: Party): Judge {
    const { access } = this.#topology;
    if (OWN_SENDERS.includes(client))
      return (need) =>
        this.#denied(describeParty(party), need, "The node's own messages have that sender. Rename it.");
    if (!access)
      return ({ right }) => (right === "admin" && !party.loopback ? this.#notFromAfar(party) : undefined);
    const rights = new Rights(grantsOf(access.clients, client), { node: this.node, client });
    return (need) =>
      rights.allows(need)
        ? this.refusalBeyond(this.node, need)
        : this.#denied(describeParty(party), need, remedyFor(need, "clients", client));
  }

  /** What another node sent or bound through this one would pass for this one's. */
  #refusalOfVisitor(visitor: string, need: Need): HopmqError | undefined {
    const isGranted =
      this.restricts && !OUTWARD.includes(need.right) && this.#rightsOfNode(visitor).allows(need);
    if (isGranted) return undefined;
    const remedy = `Connect to ${visitor}, or use a client's certificate from "hopmq cert issue".`;
    return this.#denied(`the node ${visitor}, as a client of ${this.node},`, need, remedy);
  }

  #notFromAfar(party: Party): HopmqError {
    const remedy = "Connect to it by 127.0.0.1, or with a certificate that has admin under access.clients.";
    return this.#denied(`from beyond loopback, ${describeParty(party)}`, ADMIN, remedy);
  }

  #denied(who: string, need: Need, remedy: string): HopmqError {
    const what = printable(describeNeed(need, this.node));
    return new HopmqError("ACCESS_DENIED", `${capitalised(who)} may not ${what}. ${remedy}`);
  }

  #rightsOfNode(node: string): Rights {
    const { access } = this.#topology;
    const rights =
      this.#ofNodes.get(node) ?? new Rights(access ? grantsOf(access.nodes, node) : [], { node });
    this.#ofNodes.set(node, rights);
    return rights;
  }

  /** A declared schedule may name a list or a rule in place of its members. The file's check has judged those. */
  #isScheduled(node: string, { right, on }: Need): boolean {
    if (right !== "send" || !/^(list|rule):/.test(on)) return false;
    return this.#topology.schedules.some(
      ({ schedule, isAt }) =>
        needsToSend(parseAddress(schedule.to), node).some((each) => each.on === on) && isAt(node),
    );
  }
}

/** Why an exposed network takes no orders over its links. */
export const EXPOSED =
  "Without TLS nobody has an identity, so nothing is changed or read over links that go beyond loopback. " +
  `Run the command at each node's own machine, or turn on TLS with "hopmq cert init".`;

/** The rights that put something into the network, and so are bounded by those of the node. */
const OUTWARD: readonly Need["right"][] = ["send", "publish", "subscribe", "bind"];

/** As in "the client ledger". */
export function describeParty({ identity }: Party): string {
  return identity ? describeIdentity(identity) : "a caller with no certificate";
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function remedyFor({ right }: Need, section: "nodes" | "clients", name: string): string {
  const entry = `access.${section}.${name}`;
  if (right === "connect") return `If it should, add ${entry} to the topology.`;
  return `If it should, ${right === "admin" ? "set" : "add that to"} ${entry}.${right} in the topology.`;
}
