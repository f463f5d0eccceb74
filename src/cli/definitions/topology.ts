import { Option } from "commander";
import type { Command } from "commander";
import { parseDuration } from "../../model/units.js";
import { define, lazily } from "./define.js";
import { describing } from "./flags.js";
import { another } from "./parsers.js";

export function defineTopology(program: Command): void {
  const topology = define(program, "topology", "check, draw, compare and apply the topology", [
    "topology check",
    "topology routes mq1",
  ]);
  define(topology, "check", "report every mistake, and what one failure would cut off", [
    "topology check",
    "topology check --topology shops.yaml",
  ]).action(lazily(async () => (await import("../commands/topology.js")).check));
  define(topology, "graph", "draw the nodes and their links", [
    "topology graph",
    "topology graph --format dot | dot -Tsvg > network.svg",
  ])
    .addOption(
      new Option("--format <format>", "what to draw it in")
        .choices(["text", "dot", "mermaid"])
        .default("text"),
    )
    .action(lazily(async () => (await import("../commands/topology.js")).graph));
  define(topology, "routes <node>", "show one node's routing table", [
    "topology routes mq1",
    "topology routes mq1 --down mq1-mq2",
    "topology routes mq1 --live",
  ])
    .addOption(downOption())
    .addOption(new Option("--live", "ask the running node for the table that it is using").conflicts("down"))
    .action(lazily(async () => (await import("../commands/topology.js")).routes));
  define(topology, "show", "print the topology that a node is running", [
    "-n hq topology show > running.yaml",
  ]).action(lazily(async () => (await import("../commands/change-topology.js")).show));
  define(topology, "diff [file]", "say what a file would do to routes and waiting messages", [
    "-n hq topology diff next.yaml",
    "topology diff next.yaml --against hopmq.yaml",
  ])
    .option("--against <file>", "compare with this file, and ask no node")
    .action(lazily(async () => (await import("../commands/change-topology.js")).diff));
  define(topology, "apply [file]", "send a new version to every node, also those that are away", [
    "-n hq topology apply next.yaml --dry-run",
    "-n hq topology apply next.yaml",
  ])
    .option("-y, --yes", "do not ask before removing nodes")
    .option("--dry-run", "check it, say what it would do, and change nothing")
    .option(
      "--wait <duration>",
      "how long to wait for the nodes that are online (default: 1m30s)",
      parseDuration,
    )
    .action(lazily(async () => (await import("../commands/change-topology.js")).apply));
}

export function defineRoute(program: Command): void {
  const route = define(
    program,
    "route <address> [body]",
    "show each hop that a message would take, and why",
    [
      "route orders@mq3 --from mq1",
      "route orders@mq3 --from mq1 --down mq1-mq2",
      "route topic:prices.eu --from hq",
      `route rule:orders '{"total": 2500}' --from store-001`,
    ],
  )
    .requiredOption("--from <node>", "the node that it is sent through")
    .addOption(downOption());
  describing(route).action(lazily(async () => (await import("../commands/route.js")).route));
}

function downOption(): Option {
  return new Option(
    "--down <link>",
    "suppose that the link A-B, or a node, has failed (repeatable)",
  ).argParser(another);
}
