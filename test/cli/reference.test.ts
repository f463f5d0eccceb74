import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.js";

const reference = readFileSync(new URL("../../docs/commands.md", import.meta.url), "utf8");

function withDescendants(command: Command, name: string): [string, Command][] {
  return [
    [name, command],
    ...command.commands.flatMap((child) => withDescendants(child, `${name} ${child.name()}`)),
  ];
}

const commands = withDescendants(createProgram(), "hopmq");

test.each(commands)(
  "%s is in the reference with its flags, and has examples in its help",
  (name, command) => {
    const section = reference.split("\n## ").find((text) => text.startsWith(name.split(" ")[1] ?? "Options"));
    if (command.parent) expect(section).toContain(`\`${name}`);
    for (const { long } of command.options) expect(section).toMatch(new RegExp(`${long}[ \`]`));

    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(/Examples:\n {2}hopmq /);
  },
);

test("the reference names no flag that does not exist", () => {
  const flags = commands.flatMap(([, command]) => command.options.map(({ long }) => long));
  expect([...flags, "--help"]).toEqual(expect.arrayContaining(reference.match(/--[a-z][a-z-]+/g)!));
});
