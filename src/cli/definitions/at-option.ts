import type { Command } from "commander";
import { HopmqError } from "../../model/errors.js";
import { parseName } from "../../model/names.js";

/** The commands that only put questions to a running node, so that the links can carry them. A group stands for all of its own. */
const REACHING = [
  "status",
  "trace",
  "locate",
  "doctor",
  "reload",
  "reconcile",
  "replay",
  "directory",
  "bind",
  "unbind",
  "dead-letter",
  "prepared",
  "schedule",
  "service",
  "subscription",
  ...["list", "show", "peek", "create", "delete", "purge", "move"].map((verb) => `queue ${verb}`),
  ...["list", "pause", "resume"].map((verb) => `link ${verb}`),
  ...["show", "diff", "apply"].map((verb) => `topology ${verb}`),
];

/** Adds `--at`. A command that would ignore it refuses it, or it would act on the wrong node. */
export function defineAt(program: Command): void {
  program
    .option("--at <node>", "look at or manage this node, over the links from --node", (text) =>
      parseName(text, "node"),
    )
    .hook("preAction", (_, command) => {
      if (program.getOptionValue("at") === undefined) return;
      const group = command.parent === program ? undefined : command.parent?.name();
      const name = group ? `${group} ${command.name()}` : command.name();
      if (REACHING.includes(name) || REACHING.includes(group ?? "") || command.getOptionValue("live")) return;
      const remedy =
        "That is for commands that look at or manage a running node, and move no messages or files.";
      throw new HopmqError("BAD_ARGUMENT", `hopmq ${name} does not take --at. ${remedy}`);
    });
}
