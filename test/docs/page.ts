import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT, sh } from "../package/shell.js";
import { freePorts, tempDirectory } from "../support/processes.js";

const USUAL_PORTS = { mq1: 7400, mq2: 7410, mq3: 7420 };
const NEXT_COMMAND = "@@";

/** Stands in for an installation and for the reader, who lets a node start or die before typing on. */
const PRELUDE = `
  PATH="$PWD:$PATH"
  printf '#!/bin/sh\\nexec node node_modules/hopmq/dist/cli/main.js "$@"' > hopmq && chmod +x hopmq
  trap 'kill $(jobs -p) 2> /dev/null || true' EXIT
  npx() { "$@"; }
  listening() { for _ in {1..600}; do (: < /dev/tcp/127.0.0.1/$1) 2> /dev/null && return; sleep 0.05; done; false; }
`;

const eventually = (condition: string) => `for _ in {1..200}; do ${condition} && break; sleep 0.05; done`;

/** The commands of a page's `console` blocks, each with the output shown under it. */
function stepsOf(page: string) {
  return blocksOf(page, "console")
    .flatMap((block) => block.split(/^\$ /m).slice(1))
    .map((step) => ({ command: step.split("\n")[0]!, output: step.slice(step.indexOf("\n") + 1) }));
}

function blocksOf(page: string, language: string) {
  return Array.from(
    page.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm")),
    ([, text]) => text!,
  );
}

/** Leaves out what differs from run to run: ids, times, and the padding around them. */
function steady(output: string) {
  return output
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "DATE")
    .replace(/^(Backed up .*), .*$/gm, "$1, SIZE")
    .replace(/\b([\w-]+)\.\w{12}\.\d+/g, "$1.ID")
    .replace(/\b(\d[\d.]*(ms|s|m))+\b/g, "TIME")
    .replace(/ +/g, " ");
}

export function expectPageWorks(file: string, before: string[] = []) {
  return expectTextWorks(readFileSync(join(ROOT, file), "utf8"), before);
}

/** Types the commands of a page or a section into one shell, after `before`. Only the ports are changed. */
export async function expectTextWorks(written: string, before: string[] = []) {
  const directory = tempDirectory();
  const ports = await freePorts(3);
  const moves = Object.entries(USUAL_PORTS).map(([name, from], index) => ({ name, from, to: ports[index] }));
  const page = moves.reduce(
    (text, { from, to }) => text.replaceAll(`127.0.0.1:${from}`, `127.0.0.1:${to}`),
    written,
  );
  mkdirSync(join(directory, "node_modules"));
  symlinkSync(ROOT, join(directory, "node_modules/hopmq"));
  for (const source of [...blocksOf(page, "js"), ...blocksOf(page, "yaml")]) {
    const name = /^(?:\/\/|#) (\S+)\n/.exec(source)?.[1];
    if (name) writeFileSync(join(directory, name), source);
  }

  const typed = (command: string) => {
    if (command.startsWith("hopmq init")) {
      const edits = moves.map(({ from, to }) => `s/:${from}/:${to}/`).join(";");
      return `${command}\nsed -i.before '${edits}' hopmq.yaml`;
    }
    if (command.startsWith("kill -9")) return `${command}\nwait ${command.split(" ")[2]} || true`;
    if (command.startsWith("hopmq up > up.log")) return `${command}\n${eventually("grep -q Ctrl-C up.log")}`;
    if (command.endsWith("subscription list"))
      return `${eventually(`! ${command} | grep -q 'not yet'`)}\n${command}`;
    if (command.endsWith("2> reply.log &"))
      return `${command}\n${eventually("grep -qs Answering reply.log")}`;
    if (command.endsWith("service list"))
      return `${eventually(`! ${command} | grep -q unreachable`)}\n${command}`;
    if (command.includes("queue list | grep to_"))
      return `${eventually(`${command} | grep -Eq 'transmit +0 '`)}\n${command}`;
    if (command.endsWith("2> first.log &"))
      return `${command}\n${eventually("hopmq -n hq status --fail-on never > /dev/null 2>&1")}`;
    if (command.endsWith("2> second.log &"))
      return `${command}\n${eventually("grep -qs 'standing by' second.log")}`;
    const served = moves.filter(({ name }) => new RegExp(`^hopmq (up|serve ${name}) `).test(command));
    return [command, ...served.map(({ to }) => `listening ${to}`)].join("\n");
  };
  const steps = stepsOf(page);
  const script = [
    PRELUDE,
    ...before.map(typed),
    ...steps.map(({ command }) => `echo ${NEXT_COMMAND}\n${typed(command)}`),
  ];
  const outputs = (await sh(script.join("\n"), directory)).split(`${NEXT_COMMAND}\n`).slice(1);

  expect(steps.length).toBeGreaterThan(0);
  expect(steps.map(({ command }, index) => [command, steady(outputs[index]!)])).toEqual(
    steps.map(({ command, output }) => [command, steady(output)]),
  );
}
