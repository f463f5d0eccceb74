import type { Command } from "commander";
import { define } from "./define.js";

export function defineLocate(program: Command): void {
  define(program, "locate [id]", "show where a message is now, and when it passed each node", [
    "-n hq locate store-042.7hq2m9k4x1zc.17",
    "-n hq locate --idempotency-key sale-1009 --at store-042",
  ])
    .option("--idempotency-key <key>", "find it by the key that it was sent with at this node")
    .action(async (id: string | undefined, _, command: Command) =>
      (await import("./commands/locate.js")).locate(id, command.optsWithGlobals()),
    );
}
