import { Option } from "commander";
import type { Command } from "commander";
import { define, lazily } from "./define.js";
import { destructive } from "./flags.js";

export function defineCert(program: Command): void {
  const cert = define(program, "cert", "make, list and revoke certificates", [
    "cert init",
    "cert issue ledger",
  ]);

  issuing(
    define(cert, "init", "make an authority, and a certificate for every node", [
      "cert init",
      "cert init --add --authority authority-2",
    ]),
  )
    .option("--add", "trust the new authority beside the present one, and issue nothing")
    .action(lazily(async () => (await import("../commands/cert.js")).init));

  issuing(
    define(cert, "issue [names...]", "make certificates for clients or nodes", [
      "cert issue ledger ops",
      "cert issue --all --force",
    ]),
  )
    .addOption(
      new Option("--as <kind>", "what they are (default: node if the topology has it, else client)")
        .choices(["node", "client"])
        .conflicts("all"),
    )
    .option("--all", "for every node, and every client that has one")
    .option("--force", "replace those that exist")
    .action(lazily(async () => (await import("../commands/cert.js")).issue));

  define(cert, "list", "show the certificates that are here, and when they expire", [
    "cert list",
    "cert ls --json",
  ]).action(lazily(async () => (await import("../commands/cert-list.js")).list));

  destructive(
    signing(define(cert, "revoke <name>", "withdraw every certificate of a name", ["cert revoke store-042"])),
  ).action(lazily(async () => (await import("../commands/cert.js")).revoke));
}

function signing(command: Command): Command {
  return command.option(
    "--authority <dir>",
    "where its key is kept (default: authority, beside the topology)",
  );
}

function issuing(command: Command): Command {
  return signing(command).option("--valid-for <duration>", "how long the certificates last", "730d");
}
