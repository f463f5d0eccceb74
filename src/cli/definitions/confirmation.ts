import type { Command } from "commander";
import { HopmqError } from "../../model/errors.js";
import { MAX_CALL_WAIT_MS } from "../../model/limits.js";
import { formatDuration, parseDuration } from "../../model/units.js";
import { define, lazily } from "./define.js";

export function defineConfirmation(program: Command): void {
  define(
    program,
    "reconcile <queue>",
    "compare what each origin has accepted for a queue with what has arrived",
    ["-n hq reconcile sales", "-n hq reconcile sales --wait 30s --json"],
  )
    .option("--wait <duration>", "how long to wait for the other nodes (default: 3s)", parseWait)
    .action(lazily(async () => (await import("../commands/reconcile.js")).reconcile));
  define(
    program,
    "replay <queue>",
    "send again, as repeats, the messages that origins have kept for a queue",
    ["-n hq replay sales --since 2h --dry-run", "-n store-042 replay sales@hq"],
  )
    .option("--since <duration>", "only messages that were accepted within this time", parseDuration)
    .option("--wait <duration>", "how long to wait for the other nodes (default: 10s)", parseWait)
    .option("-y, --yes", "do not ask first")
    .option("--dry-run", "say how many would be sent, and change nothing")
    .action(lazily(async () => (await import("../commands/replay.js")).replay));
}

function parseWait(text: string): number {
  const waitMs = parseDuration(text);
  if (waitMs <= MAX_CALL_WAIT_MS) return waitMs;
  throw new HopmqError("BAD_ARGUMENT", `--wait is at most ${formatDuration(MAX_CALL_WAIT_MS)}.`);
}
