import type { Log } from "../model/log.js";
import { withCommas } from "../model/text.js";
import { groupBy } from "../routing/graph.js";
import type { Plan } from "../routing/plan.js";
import type { Route } from "../routing/routing-table.js";

const NAMES_SHOWN = 3;

/** Logs one line for each change of the table, however many destinations it is for. */
export function logRouteChanges(plan: Plan, log: Log): void {
  plan.onChange((before) => {
    const changed = [...plan.routes].filter(
      ([node, route]) => wayOf(node, route) !== wayOf(node, before.get(node)),
    );
    if (changed.length === 0) return;
    const parts = groupBy(changed, (change) => wayOf(...change)).map((alike) => {
      const names = alike.slice(0, NAMES_SHOWN).map(([node]) => node);
      const more = alike.length > NAMES_SHOWN ? ` and ${withCommas(alike.length - NAMES_SHOWN)} more` : "";
      return `${names.join(", ")}${more} ${wayOf(...alike[0])}`;
    });
    log.info({ destinations: changed.length }, `Routes have changed: ${parts.join("; ")}.`);
  });
}

function wayOf(node: string, route: Route | undefined): string {
  if (!route || route.cutOff) return "cut off";
  return route.via === node ? "directly" : `by way of ${route.via}`;
}
