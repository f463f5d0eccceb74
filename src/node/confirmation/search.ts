import type { Flow } from "../../model/flow.js";
import { MAX_SIGNAL_ITEMS } from "../../model/limits.js";
import { Ranges, without } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import type { Polls } from "./polls.js";

export interface Quest {
  readonly id: string;
  readonly flow: Flow;
  readonly numbers: Ranges;
  /** The nodes between the two ends, on the route that is in use. */
  readonly way: readonly string[];
  /** All that could be on some other route. */
  readonly carriers: () => readonly string[];
  /** For each round of questions. */
  readonly waitMs: number;
}

export interface Outcome {
  /** The numbers that none of the nodes which answered has. */
  readonly nowhere: Ranges;
  /** Nodes off the route that did not answer, and may have them. */
  readonly silent: readonly string[];
}

/**
 * Tells messages that are gone from those that are slow, by asking the nodes that could have them. No length of time
 * decides that. Undefined if all were found, or if a node on the route did not answer.
 *
 * Messages move while nodes look, so each is asked twice. The first time it looks, and begins to watch. Only when all
 * have done so is each asked what it has seen. Between the two rounds there is a moment at which every node is
 * watching, and custody puts each message on some disk at that moment.
 */
export async function search(polls: Pick<Polls, "inquire">, quest: Quest): Promise<Outcome | undefined> {
  const { id, flow, way, carriers, waitMs } = quest;
  const route = new Set([flow.origin, ...way, flow.node]);
  const silent = new Set<string>();
  const watching = new Set<string>();
  let nowhere = quest.numbers;

  /** Whether it is worth going on. */
  async function ask(nodes: readonly string[], numbers: readonly Range[]): Promise<boolean> {
    const findings = await polls.inquire(nodes, { kind: "inquiry", id, flow, numbers }, waitMs);
    for (const node of nodes) (findings.has(node) ? watching : silent).add(node);
    nowhere = without(nowhere, ...Array.from(findings.values(), ({ seen }) => seen));
    return nowhere.size > 0 && ![...silent].some((node) => route.has(node));
  }

  // What is slow is nearly always here or on the route, and then nobody else is troubled.
  for (const circle of [() => [flow.origin], () => [...way, flow.node], carriers]) {
    nowhere = new Ranges([...nowhere].slice(0, MAX_SIGNAL_ITEMS));
    const unasked = circle().filter((node) => !watching.has(node));
    if (!(await ask(unasked, [...nowhere]))) return undefined;
  }
  return (await ask([...watching], [])) ? { nowhere, silent: [...silent] } : undefined;
}
