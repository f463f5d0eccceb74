import type { Command } from "commander";
import { define } from "./define.js";

export function defineDoctor(program: Command): void {
  define(
    program,
    "doctor [node]",
    "check a node's disk, ports, neighbours, clock and certificate, running or not",
    [
      "doctor mq1",
      "doctor store-042 --topology /etc/hopmq/hopmq.yaml --data /var/lib/hopmq",
      "-n hq doctor --at store-042",
    ],
  )
    .option("--data <dir>", "the node's own directory, for when it is not running (default: data/NODE)")
    .action(async (node: string | undefined, _, command: Command) => {
      const { doctor } = await import("./commands/doctor.js");
      await doctor(node, command.optsWithGlobals());
    });
}
