import { every } from "../../model/clock.js";
import type { Clock } from "../../model/clock.js";
import { groupBy } from "../../model/group-by.js";
import type { Log } from "../../model/log.js";
import { withCommas } from "../../model/text.js";
import type { TransmitQueue } from "../../queues/transmit-queue.js";
import type { Plan } from "../../routing/plan.js";
import type { Route } from "../../routing/routing-table.js";
import { MAX_LINKS, MAX_NODES } from "../../topology/limits.js";

const NAMES_SHOWN = 3;
const SIDING_CHECK_MS = 60_000;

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

/** With automatic routing, nothing else would tell an operator of messages that have no route. */
export function logSiding(plan: Plan, siding: TransmitQueue, clock: Clock, log: Log): void {
  let logged = 0;
  const look = (): void => {
    const { depth, name } = siding;
    if (depth > logged) {
      const line = `Messages for nodes that ${plan.node} has no route to wait in ${name}. If those have left for good, purge it.`;
      log.warn({ code: "NO_ROUTE", queue: name, messages: depth }, line);
    }
    logged = depth;
  };
  look();
  every(clock, SIDING_CHECK_MS, look);
}

/** Says once that automatic routing has learned of more than it can hold. */
export function logOverflow(plan: Plan, log: Log): void {
  const stop = plan.onChange(() => {
    if (!plan.network.overflows) return;
    stop();
    const limits = `${withCommas(MAX_NODES)} nodes or ${withCommas(MAX_LINKS)} links`;
    log.error(
      { code: "LIMIT_REACHED" },
      `The network has over ${limits}, and the rest are ignored. Divide it.`,
    );
  });
}

function wayOf(node: string, route: Route | undefined): string {
  if (!route || route.cutOff) return "cut off";
  return route.via === node ? "directly" : `by way of ${route.via}`;
}
