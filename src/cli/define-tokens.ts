import type { Command } from "commander";
import { destructive } from "./define-cleaning.js";
import { define } from "./define.js";

const commands = (): Promise<typeof import("./commands/token.js")> => import("./commands/token.js");

export function defineTokens(program: Command): void {
  const token = define(program, "token", "make, list and revoke tokens for HTTP", ["token issue ops"]);

  define(token, "issue <name>", "print a new token for a client", [
    "token issue ops",
    "token issue shop --valid-for 30d",
  ])
    .option("--valid-for <duration>", "how long it lasts", "365d")
    .action(async (name: string, _, command: Command) =>
      (await commands()).issue(name, command.optsWithGlobals()),
    );

  define(token, "list", "show whose tokens there are, and when they expire", ["token list"]).action(
    async (_, command: Command) => (await commands()).list(command.optsWithGlobals()),
  );

  destructive(
    define(token, "revoke <name>", "withdraw every token of a client", [
      "token revoke shop",
      "token revoke shop --id 3f9a61c2",
    ]),
  )
    .option("--id <id>", "only this one of them")
    .action(async (name: string, _, command: Command) =>
      (await commands()).revoke(name, command.optsWithGlobals()),
    );
}
