import type { Command } from "commander";
import { DEFAULT_DATA } from "../options.js";
import { define, lazily, untilStopped } from "./define.js";
import { logLevelOption } from "./flags.js";

export function defineRunning(program: Command): void {
  define(program, "init [file]", "write a commented starter topology", ["init", "init shops.yaml"]).action(
    lazily(async () => (await import("../commands/init.js")).init),
  );

  define(program, "serve <node>", "run one node", [
    "serve mq1",
    "serve hq --topology /etc/hopmq.yaml --data /var/lib/hopmq",
  ])
    .option("--data <dir>", "the node's own directory (default: data/NODE)")
    .addOption(logLevelOption())
    .action(untilStopped(asNode(async () => (await import("../commands/serve.js")).serve)));

  define(program, "up", "run every node of the topology on this machine", [
    "up",
    "up --topology shops.yaml --data trial",
  ])
    .option("--data <dir>", "each node keeps its messages in DIR/NODE", DEFAULT_DATA)
    .addOption(logLevelOption())
    .action(untilStopped(asNode(async () => (await import("../commands/up.js")).up)));
}

function asNode<Handler>(load: () => Promise<Handler>): () => Promise<Handler> {
  return async () => {
    (await import("../tune-v8.js")).tuneEarly();
    return load();
  };
}
