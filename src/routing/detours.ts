import type { Header } from "../model/bundle.js";
import { MAX_HOPS } from "../model/limits.js";
import type { Plan } from "./plan.js";

/**
 * Changes of route can send a message to and fro, and that must not count as a loop. So one that has reached the
 * hop limit has the detours taken out of its path, and is marked with the era: this node's run, and the edition
 * of its plan. News goes ahead of messages, so one that comes back within the same era has met no change on its
 * way. That one is in a true loop, and keeps its path.
 */
export function pardonDetours(header: Header, run: string, { edition }: Plan): Header {
  if (header.path.length < MAX_HOPS) return header;
  const era = run + edition.toString(36);
  if (header.pardonedIn === era) return header;
  const path: string[] = [];
  for (const node of header.path) {
    const earlier = path.indexOf(node);
    if (earlier < 0) path.push(node);
    else path.length = earlier + 1;
  }
  return { ...header, path, pardonedIn: era };
}
