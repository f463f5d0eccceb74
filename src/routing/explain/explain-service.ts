import { DEFAULT_PRIORITY } from "../../model/limits.js";
import { Chooser, ofHighestPriority } from "../addresses/chooser.js";
import { Directory } from "../directory/directory.js";
import type { Listing } from "../directory/directory.js";
import type { Outlook } from "../addresses/expand.js";
import { PRESENCE } from "../directory/offers.js";
import { affinityAmong } from "../addresses/shares.js";
import type { Survey } from "./survey.js";

/** Whether a provider gets any of an origin's messages, and why. */
export interface Standing {
  readonly provider: Listing;
  readonly chosen: boolean;
  readonly reason: string;
}

/** How the providers of a service, or the holder of a name, would stand with the links of `survey`. */
export function explainService(known: Outlook, survey: Survey, address: string): Standing[] {
  const outlook = { ...known, directory: allPresent(known.directory, address) };
  const { directory, node: from } = outlook;
  const costTo = (node: string): number => (node === from ? 0 : (survey.route(from, node)?.cost ?? Infinity));
  const chooser = new Chooser(outlook, {
    isLinked: (node) => costTo(node) < Infinity,
    costTo,
    isFull: () => false,
  });
  const providers = directory.boundTo(address);
  const settings = chooser.settingsOf(address);
  const reachable = chooser.reachable(providers);
  const foremost = ofHighestPriority(reachable);
  const byOrigin = settings.affinity === "origin" && foremost.length > 1;
  const chosen = byOrigin
    ? [affinityAmong(foremost)(from)]
    : chooser.handiest(foremost, settings, { origin: from, priority: DEFAULT_PRIORITY });
  const total = chosen.reduce((sum, { weight = 1 }) => sum + weight, 0);

  const reasonFor = (provider: Listing): string => {
    if (!reachable.includes(provider)) return "cannot be reached";
    if (!foremost.includes(provider)) return `stands by, as its priority is ${provider.priority}`;
    if (byOrigin)
      return chosen.includes(provider) ? `has ${from}, by affinity` : "has other origins, by affinity";
    if (!chosen.includes(provider))
      return `is passed over for a ${settings.prefer === "local" ? "local" : "nearer"} one`;
    return chosen.length === 1 ? "gets every message" : `gets ${provider.weight} in ${total}, by weight`;
  };
  return providers.map((provider) => ({
    provider,
    chosen: chosen.includes(provider),
    reason: reasonFor(provider),
  }));
}

/** A directory of only those that offer `address`, in which each is taken to be up. */
function allPresent(known: Directory, address: string): Directory {
  const directory = new Directory({ nodes: new Map() });
  for (const listing of known.takersOf(address))
    for (const offer of [listing, PRESENCE]) directory.add(listing.node, offer);
  return directory;
}
