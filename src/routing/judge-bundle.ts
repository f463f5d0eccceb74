import { needsOfLeg, needsToSend } from "../access/need.js";
import type { Need } from "../access/need.js";
import { parseAddress } from "../model/address.js";
import { openBlock } from "../model/block.js";
import { formatTarget, queueOf } from "../model/bundle.js";
import type { Bundle, Header, Leg, Recipient } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { isBoundAddress, isName, isReplyQueue, SERVICE_PREFIX } from "../model/names.js";
import { quote } from "../model/text.js";
import type { Expansion } from "./addresses/expand.js";
import type { Directory } from "./directory/directory.js";
import { expandAtOnce } from "./addresses/expand.js";
import type { Plan } from "./plan.js";

/** Those of a bundle's legs that are refused, and the reason for the first. */
export interface Rebuff {
  readonly legs: readonly Leg[];
  readonly reason: HopmqError;
}

/**
 * Judges a bundle from a leaf. Its address is only what the leaf says, and it is the legs that take effect. So each
 * has to be one that the leaf might have named outright, or one that an address which it may write can lead to.
 */
export function judgeBundle(
  plan: Plan,
  directory: Directory,
  leaf: string,
  bundle: Bundle,
): Rebuff | undefined {
  const { policy } = plan;
  const { header } = bundle;
  const { origin, path, legs, topics, pass } = header;
  const stranger = [origin, path[0], path.at(-1)].find((node) => node !== leaf);
  if (stranger !== undefined) return { legs, reason: policy.notItsOwn(leaf, `messages of ${stranger}`) };
  if (!policy.restricts) return undefined;

  const allows = (need: Need): boolean => policy.allowsNode(leaf, need);
  let reach: Expansion | HopmqError | undefined;
  const unless = (isReached: (expansion: Expansion) => boolean, what: string): HopmqError | undefined => {
    reach ??= reachOf(plan, directory, leaf, header.address);
    if (reach instanceof HopmqError) return reach;
    return isReached(reach) ? undefined : astray(plan, header, what);
  };

  const ofAll =
    refusalOfReplyAddresses(plan, leaf, bundle) ??
    firstOf(topics, (on) =>
      allows({ right: "publish", on }) ? undefined : unless((each) => each.topics.has(on), `topic:${on}`),
    );
  if (ofAll) return { legs, reason: ofAll };

  const refusals = legs.flatMap((leg) => {
    // The node of the queue checks the pass.
    if (pass && isName(leg.queue)) return [];
    const isOfTopics = (leg.recipients ?? []).every(({ topic }) => topic === "" || topics.includes(topic));
    if (isOfTopics && needsOfLeg(leg, []).every(allows)) return [];
    const reason = unless((each) => isOfTopics && leadsTo(each, directory, leg), describeLeg(leg));
    return reason ? [{ leg, reason }] : [];
  });
  return refusals[0] && { legs: refusals.map(({ leg }) => leg), reason: refusals[0].reason };
}

/** All that an address can lead to, whatever its messages hold, unless the leaf may not write it. */
function reachOf(plan: Plan, directory: Directory, leaf: string, written: string): Expansion | HopmqError {
  const refusal = refusalOfAddress(plan, leaf, written);
  if (refusal) return refusal;
  const { topology, network } = plan;
  const outlook = { topology, network, directory, node: leaf };
  return caught(() => expandAtOnce(outlook, parseAddress(written), () => undefined));
}

function leadsTo({ queues, groups, bound }: Expansion, directory: Directory, leg: Leg): boolean {
  const isAt = (queue: string) => (place: { node: string; queue: string }) =>
    place.node === leg.node && place.queue === queue;
  const isReached = ({ queue, name }: Pick<Recipient, "queue" | "name">): boolean => {
    // The node of a name lets its messages only into the queue that has it.
    if (name) return bound.has(name);
    if (isReplyQueue(queue) || bound.has(queue) || queues.get(leg.node)?.has(queue)) return true;
    const services = [...bound].filter((address) => address.startsWith(SERVICE_PREFIX));
    const choices = [...groups.values(), ...services.map((service) => directory.boundTo(service))];
    return choices.some((places) => places.some(isAt(queue)));
  };
  return (!isBoundAddress(leg.queue) || bound.has(leg.queue)) && (leg.recipients ?? [leg]).every(isReached);
}

/** This is the one reason for which a block is opened on its way. One that cannot be is never delivered. */
function refusalOfReplyAddresses(plan: Plan, leaf: string, bundle: Bundle): HopmqError | undefined {
  const named = [bundle.header.report, ...(openBlock(bundle)?.properties ?? [])];
  const replyAddresses = new Set(named.flatMap((each) => each?.replyTo || []));
  const refusal = firstOf(replyAddresses, (replyTo) => refusalOfAddress(plan, leaf, replyTo));
  return refusal && new HopmqError("ACCESS_DENIED", `The reply address is refused. ${refusal.message}`);
}

function refusalOfAddress({ policy }: Plan, leaf: string, written: string): HopmqError | undefined {
  return caught(() =>
    firstOf(needsToSend(parseAddress(written), leaf), (need) => policy.refusalBeyond(leaf, need)),
  );
}

function astray({ node }: Plan, { address }: Header, what: string): HopmqError {
  return new HopmqError(
    "ACCESS_DENIED",
    `As far as ${node} knows, ${quote(address)} does not lead to ${what}, which its origin has no right of its own to. ` +
      "Check that both have the same topology, and that the queue is still bound.",
  );
}

function describeLeg(leg: Leg): string {
  return formatTarget({ node: leg.node, queue: queueOf(leg) });
}

function firstOf<Item>(
  items: Iterable<Item>,
  judge: (item: Item) => HopmqError | undefined,
): HopmqError | undefined {
  for (const item of items) {
    const refusal = judge(item);
    if (refusal) return refusal;
  }
  return undefined;
}

function caught<T>(attempt: () => T): T | HopmqError {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof HopmqError) return error;
    throw error;
  }
}
