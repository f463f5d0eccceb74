import type { Command } from "commander";
import { define, lazily } from "./define.js";
import { destructive } from "./flags.js";

export function defineToken(program: Command): void {
  const token = define(program, "token", "make, list and revoke tokens for HTTP", ["token issue ops"]);

  define(token, "issue <name>", "print a new token for a client", [
    "token issue ops",
    "token issue shop --valid-for 30d",
  ])
    .option("--valid-for <duration>", "how long it lasts", "365d")
    .action(lazily(async () => (await import("../commands/token.js")).issue));

  define(token, "list", "show whose tokens there are, and when they expire", ["token list"]).action(
    lazily(async () => (await import("../commands/token.js")).list),
  );

  destructive(
    define(token, "revoke <name>", "withdraw every token of a client", [
      "token revoke shop",
      "token revoke shop --id 3f9a61c2",
    ]),
  )
    .option("--id <id>", "only this one of them")
    .action(lazily(async () => (await import("../commands/token.js")).revoke));
}
