import { type Paths, pathsTo } from "../cheapest-paths.js";
import { buildGraph, type Graph, linkName, type Network } from "../graph.js";
import type { Outage } from "./outage.js";
import {
  chooseRoute,
  findVertex,
  type Route,
  routingTable,
  type RoutingTable,
  waitingOn,
} from "../routing-table.js";

export interface SurveyedRoute extends Route {
  /** The node or link whose failure has changed it. */
  readonly failure?: string;
}

/** The routes of a network during an outage, for people: a reason names the failure that lies behind it. */
export class Survey {
  readonly #network: Network;
  readonly #outage: Outage;
  readonly #whole: Graph;
  readonly #left: Graph;
  /** Only the last is kept, since a trace asks about one destination hop after hop. */
  #last: { readonly to: string; readonly before: Paths; readonly after: Paths } | undefined;

  constructor(network: Network, outage: Outage = new Map()) {
    this.#network = network;
    this.#outage = outage;
    this.#whole = buildGraph(network);
    this.#left = outage.size === 0 ? this.#whole : buildGraph(network, new Set(outage.keys()));
  }

  table(node: string): RoutingTable {
    const primary = routingTable(this.#network, node);
    const table = routingTable(this.#network, node, new Set(this.#outage.keys()));
    return new Map(
      Array.from(table, ([to, route]) => [
        to,
        isSame(route, primary.get(to)) ? route : this.#blamed(route, node, to),
      ]),
    );
  }

  /** As `table(from).get(to)`, without the rest of the table. */
  route(from: string, to: string): SurveyedRoute | undefined {
    const { before, after } = this.#pathsTo(to);
    const choose = (graph: Graph, paths: Paths): Route | undefined => {
      const source = findVertex(graph, from);
      return chooseRoute(graph, source, findVertex(graph, to), paths[source.rank]);
    };
    const primary = choose(this.#whole, before);
    if (!primary || primary.cutOff) return primary;
    const chosen = choose(this.#left, after);
    const route = chosen?.cutOff === false ? chosen : waitingOn(primary);
    return route && (isSame(route, primary) ? route : this.#blamed(route, from, to));
  }

  /** The cause is the first failure on the primary way. */
  #blamed(route: Route, from: string, to: string): SurveyedRoute {
    const { before } = this.#pathsTo(to);
    for (let at = before[findVertex(this.#whole, from).rank]; at; at = before[at.via.rank]) {
      const failure = this.#outage.get(linkName(at.end.name, at.via.name));
      if (failure !== undefined)
        return { ...route, failure, reason: `${route.reason}, as ${failure} is down` };
    }
    return route;
  }

  #pathsTo(to: string): { readonly before: Paths; readonly after: Paths } {
    if (this.#last?.to === to) return this.#last;
    const before = pathsTo(this.#whole, findVertex(this.#whole, to));
    const after = this.#outage.size > 0 ? pathsTo(this.#left, findVertex(this.#left, to)) : before;
    this.#last = { to, before, after };
    return this.#last;
  }
}

function isSame(route: Route, primary: Route | undefined): boolean {
  return route.via === primary?.via && route.cost === primary.cost && route.reason === primary.reason;
}
