import type { Command } from "commander";
import { parseDuration } from "../model/units.js";
import { define } from "./define.js";

const changing = (): Promise<typeof import("./commands/change-topology.js")> =>
  import("./commands/change-topology.js");

export function defineReload(program: Command): void {
  define(program, "reload", "have a running node read its topology file and certificates again", [
    "-n mq1 reload",
    "-n hq reload --at store-042 --dry-run",
  ])
    .option("--from-file", "run the file even if it is older than an applied version")
    .option("--dry-run", "check the file, say what is left for removed nodes, and change nothing")
    .option("--wait <duration>", "how long to wait for the change (default: 45s)", parseDuration)
    .action(async (_, command: Command) =>
      (await import("./commands/reload.js")).reload(command.optsWithGlobals()),
    );
}

/** Adds to `hopmq topology`. */
export function defineChanging(topology: Command): void {
  define(topology, "show", "print the topology that a node is running", [
    "-n hq topology show > running.yaml",
  ]).action(async (_, command: Command) => (await changing()).show(command.optsWithGlobals()));
  define(topology, "diff [file]", "say what a file would do to routes and waiting messages", [
    "-n hq topology diff next.yaml",
    "topology diff next.yaml --against hopmq.yaml",
  ])
    .option("--against <file>", "compare with this file, and ask no node")
    .action(async (file: string | undefined, _, command: Command) =>
      (await changing()).diff(file, command.optsWithGlobals()),
    );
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
    .action(async (file: string | undefined, _, command: Command) =>
      (await changing()).apply(file, command.optsWithGlobals()),
    );
}
