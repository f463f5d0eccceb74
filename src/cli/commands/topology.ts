import { formatEndpoints } from "../../model/endpoint.js";
import { HopmqError } from "../../model/errors.js";
import { plural, printable, quote, someOf, withCommas } from "../../model/text.js";
import { checkTopologyFile } from "../../routing/check-topology.js";
import { drawTopology } from "../../routing/explain/draw-topology.js";
import type { DrawingFormat } from "../../routing/explain/draw-topology.js";
import { parseOutage } from "../../routing/explain/outage.js";
import { Survey } from "../../routing/explain/survey.js";
import type { Route, RoutingTable } from "../../routing/routing-table.js";
import { describePart } from "../../routing/single-failures.js";
import type { Failure } from "../../routing/single-failures.js";
import { loadTopology } from "../../topology/load-topology.js";
import { formatProblem, topologyError } from "../../topology/problems.js";
import { nodeNamed } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { print, printResult, toJson } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

/** More failures than this are left to `--json`. */
const MOST_FAILURES_SHOWN = 20;

export async function check(options: GlobalOptions): Promise<void> {
  const file = options.topology;
  const { topology, problems, advice, failures } = await checkTopologyFile(file);
  if (options.json) {
    await print(
      toJson({
        file,
        ok: topology !== undefined,
        problems,
        advice,
        failures: failures?.map(failureToJson) ?? null,
      }),
    );
  }
  if (topology === undefined) throw topologyError(problems);
  if (options.json) return;
  const { network, nodes, links } = topology;
  await print(
    `${printable(file)} has no mistakes: network ${network}, ${plural(nodes.size, "node")}, ${plural(links.length, "link")}.`,
  );
  for (const each of advice) await print(formatProblem(each));
  if (topology.routing === "auto")
    await print("The routing is automatic, so other files may add nodes and links to these.");
  if (links.length > 0) await print(describeFailures(failures));
}

function failureToJson({ part, alike, cutsOff, noWay }: Failure): object {
  return { fails: part, alike, cutsOff, noWay: noWay ?? null };
}

function describeFailures(failures: readonly Failure[] | undefined): string {
  if (!failures) return "It has too many different nodes to try every failure. hopmq route --down tries one.";
  if (failures.length === 0) return "No failure of one link or node makes a loop, or cuts another node off.";
  const worstFirst = failures.toSorted((a, b) => b.cutsOff.length - a.cutsOff.length);
  const table = formatTable(worstFirst.slice(0, MOST_FAILURES_SHOWN), [
    {
      title: "FAILURE",
      text: ({ part, alike }) =>
        describePart(part) + (alike.length > 0 ? `, or ${withCommas(alike.length)} like it` : ""),
    },
    {
      title: "CUTS OFF",
      text: ({ cutsOff, noWay }) =>
        [someOf(cutsOff), noWay && describeLoss(noWay)].filter(Boolean).join("; "),
    },
  ]);
  const more = failures.length - MOST_FAILURES_SHOWN;
  return [
    "No failure of one link or node makes a loop. With these, messages would wait:\n",
    table,
    ...(more > 0 ? [`\n--json lists ${withCommas(more)} more.`] : []),
  ].join("\n");
}

function describeLoss({ from, to, bothWays }: NonNullable<Failure["noWay"]>): string {
  return bothWays ? `${someOf(from)} from ${someOf(to)}` : `ways from ${someOf(from)} to ${someOf(to)}`;
}

// The rest leave the routes unchecked, since they are how one finds out what is wrong with them.

export async function graph(options: GlobalOptions & { readonly format: DrawingFormat }): Promise<void> {
  const topology = await loadTopology(options.topology);
  const nodes = [...topology.nodes.values()].map(({ name, addresses, transit }) => ({
    name,
    address: formatEndpoints(addresses) || null,
    transit,
  }));
  const links = topology.links.map(({ from, to, cost, backup }) => ({ from, to, cost, backup }));
  await printResult(
    options,
    { network: topology.network, nodes, links },
    drawTopology(topology, options.format).trimEnd(),
  );
}

interface RoutesOptions extends GlobalOptions {
  readonly down?: string[];
  readonly live?: true;
}

export async function routes(named: string, options: RoutesOptions): Promise<void> {
  const known = options.live
    ? await askForRoutes(options.at === undefined ? { ...options, node: named } : withAt(options, named))
    : await deriveRoutes(named, options);
  const rows = Array.from(known, ([destination, { via, cost = null, reason, cutOff }]) => ({
    destination,
    via,
    cost,
    reason,
    cutOff,
  }));
  const table = formatTable(rows, [
    { title: "DESTINATION", text: ({ destination }) => destination },
    { title: "VIA", text: ({ via }) => via },
    { title: "COST", text: ({ cost }) => String(cost ?? "-"), align: "right" },
    { title: "REASON", text: ({ reason }) => reason },
  ]);
  await printResult(
    options,
    rows,
    rows.length > 0 ? table : `${printable(named)} has no route to any other node.`,
  );
}

async function deriveRoutes(
  named: string,
  { topology: file, down = [] }: RoutesOptions,
): Promise<RoutingTable> {
  const topology = await loadTopology(file);
  return new Survey(topology, parseOutage(topology, down)).table(nodeNamed(named, topology, file).name);
}

function withAt(options: GlobalOptions, named: string): GlobalOptions {
  if (options.at === named.normalize("NFC")) return options;
  throw new HopmqError(
    "BAD_ARGUMENT",
    `The routes of ${quote(named)} are at that node. Name the same one in --at.`,
  );
}

async function askForRoutes(options: GlobalOptions): Promise<RoutingTable> {
  // The other commands here need no gRPC, which is slow to load.
  const { askNode } = await import("../ask-node.js");
  const { AdminService } = await import("../../gen/hopmq/v1/admin_pb.js");
  const table = new Map<string, Route>();
  let cursor = "";
  do {
    const page = await askNode(options, AdminService.method.listRoutes, { cursor });
    for (const { destination, via, cost, reason, cutOff } of page.routes)
      table.set(destination, { via, reason, cutOff, cost: cost === undefined ? undefined : Number(cost) });
    ({ cursor } = page);
  } while (cursor !== "");
  return table;
}
