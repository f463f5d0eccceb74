import { create } from "@bufbuild/protobuf";
import { PropertiesSchema } from "../../gen/hopmq/v1/bundle_pb.js";
import { formatAddress, parseAddress } from "../../model/address.js";
import { formatTarget } from "../../model/bundle.js";
import { Content } from "../../model/content.js";
import type { Envelope } from "../../model/content.js";
import { HopmqError } from "../../model/errors.js";
import { plural } from "../../model/text.js";
import type { Judge } from "../../routing/addresses/expand.js";
import { priorityAt, topicSettingsIn } from "../../routing/addresses/topic-settings.js";
import { parseOutage } from "../../routing/explain/outage.js";
import { Survey } from "../../routing/explain/survey.js";
import { traceRoute } from "../../routing/explain/trace-route.js";
import type { Hop } from "../../routing/explain/trace-route.js";
import { traceTree } from "../../routing/explain/trace-tree.js";
import type { Tree } from "../../routing/explain/trace-tree.js";
import { loadTopology } from "../../topology/load-topology.js";
import type { Topology } from "../../topology/topology.js";
import { nodeNamed } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface RouteOptions extends GlobalOptions {
  readonly from: string;
  readonly down?: string[];
  readonly header?: Record<string, string>;
  readonly type?: string;
  readonly contentType?: string;
  readonly priority?: number;
}

interface Row {
  readonly node: string;
  readonly queue: string;
  readonly reason: string;
}

/** It leaves the routes unchecked, since it is how one finds out what is wrong with them. */
export async function route(written: string, body: string | undefined, options: RouteOptions): Promise<void> {
  const address = parseAddress(written);
  const topology = await loadTopology(options.topology);
  const from = nodeNamed(options.from, topology, options.topology).name;
  const survey = new Survey(topology, parseOutage(topology, options.down ?? []));
  if (address.kind === "queue") {
    if (topology.routing === "auto") demandInFile(topology, from, address.node ?? from);
    const hops = traceRoute(topology, from, address, survey);
    const table = formatTable(hops, [
      { title: "NODE", text: ({ node }) => node },
      { title: "QUEUE", text: ({ queue }) => queue },
      { title: "NEXT", text: ({ via }) => via ?? "-" },
      { title: "REASON", text: ({ reason }) => reason },
    ]);
    return printResult(options, hops.map(toJson), table);
  }

  let guessed = false;
  const guess: Judge = () => {
    guessed = true;
    return undefined;
  };
  const envelope = {
    origin: from,
    priority: priorityAt(address, options.priority, topicSettingsIn(topology)),
  };
  const judge = sampleJudge(envelope, body, options) ?? guess;
  const tree = traceTree(topology, from, address, judge, survey);
  const table = formatTable(rowsOf(tree, address.kind === "service" && tree.destinations > 1), [
    { title: "NODE", text: ({ node }) => node },
    { title: "QUEUE", text: ({ queue }) => queue },
    { title: "WHAT HAPPENS", text: ({ reason }) => reason },
  ]);
  const notes = [
    tree.destinations === 0 ? `The topology gives ${formatAddress(address)} nowhere to go.` : `${table}\n`,
    ...tree.providers.flatMap(({ provider, chosen, reason }) =>
      chosen ? [] : `${formatTarget(provider)} ${reason}.`,
    ),
    ...(guessed
      ? ["This is every way that a message could go. Give a BODY, -H or --type to follow one."]
      : []),
    'What was added at run time is not shown here. "hopmq directory" shows it.',
  ];
  await printResult(options, hopsOf(tree).map(toJson), notes.join("\n"));
}

function demandInFile({ nodes }: Topology, from: string, to: string): void {
  if (nodes.has(to)) return;
  throw new HopmqError(
    "UNKNOWN_NODE",
    `The file does not name ${to}, and this command reads nothing else. "hopmq topology routes ${from} --live" shows what ${from} has learned.`,
  );
}

/** Undefined if nothing is said of the message. */
function sampleJudge(envelope: Envelope, body: string | undefined, options: RouteOptions): Judge | undefined {
  const { header, type, contentType, priority } = options;
  if ([body, header, type, contentType, priority].every((given) => given === undefined)) return undefined;
  const headers = Object.entries(header ?? {}).map(([name, value]) => ({ name, value }));
  const messages = {
    bodies: [Buffer.from(body ?? "")],
    properties: [create(PropertiesSchema, { headers, type, contentType })],
  };
  const content = new Content(envelope, messages, 0);
  return (expression, topic) => expression.test(content, topic);
}

/** `lead` is drawn before the node's name, and `indent` before the lines below it. */
function rowsOf({ node, deliveries, branches }: Tree, alternatives: boolean, lead = "", indent = ""): Row[] {
  const copies = branches.map(({ hop, tree }) => ({
    queue: hop.queue,
    reason: `${alternatives ? "a share" : "one copy"}, for ${plural(tree.destinations, "node")}${hop.failure && tree.destinations === 1 ? `: ${hop.reason}` : ""}`,
  }));
  const [first = { queue: "-", reason: "no filter passes it" }, ...rest] = [...deliveries, ...copies];
  const stem = indent + (branches.length > 0 ? "│" : "");
  return [
    { ...first, node: lead + node },
    ...rest.map((row) => ({ ...row, node: stem })),
    ...branches.flatMap(({ tree }, index) =>
      index < branches.length - 1
        ? rowsOf(tree, alternatives, `${indent}├─ `, `${indent}│  `)
        : rowsOf(tree, alternatives, `${indent}└─ `, `${indent}   `),
    ),
  ];
}

function hopsOf({ deliveries, branches }: Tree): Hop[] {
  return [...deliveries, ...branches.flatMap(({ hop, tree }) => [hop, ...hopsOf(tree)])];
}

function toJson(hop: Hop): object {
  return { ...hop, via: hop.via ?? null, cutOff: hop.cutOff ?? false };
}
