import type { Caller } from "../../access/caller.js";
import { needsToSend, toReceive } from "../../access/need.js";
import type { Policy } from "../../access/policy.js";
import { parseAddress } from "../../model/address.js";
import type { Address } from "../../model/address.js";
import { propertiesAt } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import type { Header } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { isReplyQueue } from "../../model/names.js";
import type { Stretch } from "../../routing/addresses/resolve.js";
import type { Invitations } from "../invitations.js";

/** By whose rights messages enter. */
export interface Warrant {
  /** With "node" only the node's own count. What is "cleared" was judged at an earlier step. */
  readonly caller: Caller | "node" | "cleared";
  /** For a report: the pass that came with the message that it is about. */
  readonly pass?: string | undefined;
  readonly messages: Messages;
}

/** Judges what is about to enter the network here: its address, and the address that answers are to go to. */
export class Clearance {
  readonly #policy: Policy;
  readonly #invitations: Invitations;

  constructor(policy: Policy, invitations: Invitations) {
    this.#policy = policy;
    this.#invitations = invitations;
  }

  /** Throws if the messages may not be sent. Returns the pass that they travel on, if they have no right. */
  clear({ caller, pass, messages }: Warrant, address: Address): string | undefined {
    const policy = this.#policy;
    const needs = needsToSend(address, policy.node);
    if (typeof caller === "string") {
      const refusal = needs
        .map((need) => policy.refusalBeyond(policy.node, need))
        .find((each) => each !== undefined);
      if (refusal && caller === "node") throw refusal;
      return refusal && pass;
    }
    if (needs.every((need) => caller.may(need))) return undefined;
    const { properties } = messages;
    const areAnswers = properties.length > 0 && properties.every(({ correlationId }) => correlationId !== "");
    const kept =
      areAnswers && address.kind === "queue"
        ? this.#invitations.passOf(caller, { queue: address.queue, node: address.node ?? policy.node })
        : undefined;
    if (kept === undefined) caller.demand(needs);
    return kept;
  }

  /** Cuts a stretch where the reply address changes, and refuses the parts whose sender may not name theirs. */
  byReplyAddress({ caller, messages }: Warrant, stretch: Stretch): Stretch[] {
    if (!this.#policy.restricts || stretch.way instanceof HopmqError) return [stretch];
    const replyAt = (offset: number): string => propertiesAt(messages, offset)?.replyTo ?? "";
    const parts: Stretch[] = [];
    for (let { start } = stretch, end = start + 1; start < stretch.end; start = end++) {
      const replyTo = replyAt(start);
      while (end < stretch.end && replyAt(end) === replyTo) end++;
      const refusal = typeof caller === "string" ? undefined : this.refusalOfReplyAddress(caller, replyTo);
      parts.push({ start, end, way: refusal ?? stretch.way });
    }
    return parts;
  }

  /** Or else a responder, or a node that reports, would write there on the caller's behalf. */
  refusalOfReplyAddress(caller: Caller, replyTo: string): HopmqError | undefined {
    if (replyTo === "") return undefined;
    const { node } = this.#policy;
    const address = parseAddress(replyTo);
    const queue = this.#queueHere(address);
    if (queue !== undefined && caller.may(toReceive({ queue, node }))) return undefined;
    const rule =
      "A reply address is one that the sender may send to, or a queue here that it may receive from. ";
    return caller.refusal(needsToSend(address, node), rule);
  }

  /** For messages that are one of the parts that `byReplyAddress` made. */
  invitationFor({ properties: [first] }: Messages): Header["invitation"] {
    const queue =
      this.#policy.restricts && first?.replyTo ? this.#queueHere(parseAddress(first.replyTo)) : undefined;
    return queue === undefined ? undefined : this.#invitations.issue(queue);
  }

  #queueHere(address: Address): string | undefined {
    const { node } = this.#policy;
    const isHere =
      address.kind === "queue" && (address.node ?? node) === node && !isReplyQueue(address.queue);
    return isHere ? address.queue : undefined;
  }
}
