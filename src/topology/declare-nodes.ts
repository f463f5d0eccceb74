import { isName } from "../model/names.js";
import { quote, withCommas } from "../model/text.js";
import { MAX_NODES, MAX_QUEUES_AND_ROUTES } from "./limits.js";
import { parseNodeNames } from "./node-names.js";
import type { Place, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import type { fileSchema, nodeSchema } from "./schema.js";

type WrittenFile = Written<typeof fileSchema>;
export type WrittenNode = Written<typeof nodeSchema>;

/** All that the file says of one node, merged from `defaults`, its range and its own entry. */
export interface DeclaredNode {
  readonly name: string;
  readonly place: Place;
  /** Where two routes or queues have one name, the later counts. */
  readonly written: WrittenNode;
}

/** Expands the ranges and applies the defaults. Returns nothing when the file passes a limit. */
export function declareNodes(file: WrittenFile, problems: Problems): Map<string, DeclaredNode> | undefined {
  const nodes = new Map<string, DeclaredNode>();
  const inRange = new Map<string, Place>();
  let entries = 0;
  let named = 0;

  for (const [{ value: key, place }, written] of file.nodes ?? []) {
    const names = parseNodeNames(key);
    for (const name of names.expand()) {
      const earlier = nodes.get(name);
      const earlierRange = names.isRange ? inRange.get(name) : undefined;
      if (!isName(name)) {
        problems.add(
          place,
          `${quote(name)} is not a valid node name.`,
          'Use letters, digits, "-", "_" or ".", beginning with a letter or digit.',
        );
      } else if (earlierRange) {
        problems.add(
          place,
          `${name} is already in the range on line ${earlierRange.line}.`,
          "Keep ranges apart. To change one node, give it an entry under its exact name.",
        );
      } else {
        // A node's own entry overrides its range, whichever is written first.
        const before = earlier?.written;
        const own = before ? (names.isRange ? merge(written, before) : merge(before, written)) : written;
        nodes.set(name, { name, place: earlier?.place ?? place, written: own });
        if (names.isRange) inRange.set(name, place);
        entries += countEntries(written) + (earlier ? 0 : countEntries(file.defaults));
      }
      // A node may be named twice, by its range and by itself.
      if (nodes.size > MAX_NODES || ++named > 2 * MAX_NODES) {
        problems.add(place, `There are more than ${withCommas(MAX_NODES)} nodes.`, "Narrow the ranges.");
        return undefined;
      }
      if (entries > MAX_QUEUES_AND_ROUTES) {
        problems.add(
          place,
          `The nodes have more than ${withCommas(MAX_QUEUES_AND_ROUTES)} queues, subscriptions and routes between them.`,
          "Declare fewer in defaults and ranges.",
        );
        return undefined;
      }
    }
  }
  for (const node of nodes.values())
    nodes.set(node.name, { ...node, written: merge(file.defaults ?? {}, node.written) });
  return nodes;
}

function countEntries(written: WrittenNode | undefined): number {
  let count = written?.routes?.length ?? 0;
  for (const [, { subscribe = [], provide = [] }] of written?.queues ?? []) {
    count += provide.length;
    count += subscribe.reduce((sum, entry) => sum + ("place" in entry ? 1 : (entry.topic?.length ?? 0)), 1);
  }
  return count;
}

function merge(general: WrittenNode, particular: WrittenNode): WrittenNode {
  return {
    ...general,
    ...particular,
    routes: [...(general.routes ?? []), ...(particular.routes ?? [])],
    queues: [...(general.queues ?? []), ...(particular.queues ?? [])],
  };
}
