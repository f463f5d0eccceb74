import type { Command } from "commander";
import { parseDuration } from "../../model/units.js";
import { define, lazily } from "./define.js";

export function defineReload(program: Command): void {
  define(program, "reload", "have a running node read its topology file and certificates again", [
    "-n mq1 reload",
    "-n hq reload --at store-042 --dry-run",
  ])
    .option("--from-file", "run the file even if it is older than an applied version")
    .option("--dry-run", "check the file, say what is left for removed nodes, and change nothing")
    .option("--wait <duration>", "how long to wait for the change (default: 45s)", parseDuration)
    .action(lazily(async () => (await import("../commands/reload.js")).reload));
}
