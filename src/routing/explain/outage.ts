import { HopmqError } from "../../model/errors.js";
import { didYouMean, quote } from "../../model/text.js";
import { linkName, type Network } from "../graph.js";

/** Links that are supposed to be down. By `linkName`, what to blame: the link, or a node at its end. */
export type Outage = ReadonlyMap<string, string>;

/** Each text is a node, which stands for all its links, or a link, written `A-B` or `A,B`. */
export function parseOutage(network: Network, texts: readonly string[]): Outage {
  const outage = new Map<string, string>();
  for (const written of texts) {
    const text = written.normalize("NFC");
    if (network.nodes.has(text)) {
      for (const { from, to } of network.links)
        if (from === text || to === text) outage.set(linkName(from, to), text);
    } else {
      const [a, b] = findLink(network, text);
      outage.set(linkName(a, b), `${a}-${b}`);
    }
  }
  return outage;
}

/** Names may have hyphens of their own, so only the topology can tell where one ends. */
function findLink({ nodes, links }: Network, text: string): [string, string] {
  const splits = Array.from(text.matchAll(/[-,]/g), ({ index }): [string, string] => [
    text.slice(0, index),
    text.slice(index + 1),
  ]);
  const pairs = splits.filter((ends) => ends.every((end) => nodes.has(end)));
  const linked = new Set(links.map(({ from, to }) => linkName(from, to)));
  const found = pairs.filter(([a, b]) => linked.has(linkName(a, b)));
  if (found[0] && found.length === 1) return found[0];

  const refuse = (why: string): HopmqError => new HopmqError("BAD_ARGUMENT", `${quote(text)} ${why}`);
  if (found.length > 1)
    throw refuse(`could be several links. Write ${found.map((ends) => ends.join()).join(" or ")}.`);
  if (pairs[0])
    throw refuse(
      `is not a link: ${pairs[0].join(" and ")} are not neighbours. hopmq topology graph shows which are.`,
    );
  const known = [...nodes.keys(), ...links.flatMap(({ from, to }) => [`${from}-${to}`, `${to}-${from}`])];
  throw refuse(
    `is neither a link nor a node.${didYouMean(text, known) || " Write a link as A-B, with the names of its ends."}`,
  );
}
