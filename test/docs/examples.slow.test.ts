import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ROOT, sh } from "../package/shell.js";
import { cleanUp, freePorts, tempDirectory } from "../support/processes.js";

afterAll(cleanUp);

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
    .replace(/\b([\w-]+)\.\w{12}\.\d+/g, "$1.ID")
    .replace(/\b(\d[\d.]*(ms|s|m))+\b/g, "TIME")
    .replace(/ +/g, " ");
}

/** Types the page's commands into one shell, after `before`. Only the ports are changed. */
async function expectPageWorks(file: string, before: string[] = []) {
  const directory = tempDirectory();
  const ports = await freePorts(3);
  const moves = Object.entries(USUAL_PORTS).map(([name, from], index) => ({ name, from, to: ports[index] }));
  const page = moves.reduce(
    (text, { from, to }) => text.replaceAll(`127.0.0.1:${from}`, `127.0.0.1:${to}`),
    readFileSync(join(ROOT, file), "utf8"),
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

test("the README's examples print what it shows", async () => {
  await expectPageWorks("README.md", ["hopmq init", "hopmq up > up.log 2>&1 &"]);
});

test("the first run goes as it is written", async () => {
  await expectPageWorks("docs/first-run.md");
});

test("the examples of routing print what the page shows", async () => {
  await expectPageWorks("docs/routing.md", ["hopmq up > up.log 2>&1 &"]);
});

test("the examples of backup routes print what the page shows", async () => {
  await expectPageWorks("docs/failover.md");
});

test("the examples of services print what the page shows", async () => {
  await expectPageWorks("docs/services.md", ["hopmq up > up.log 2>&1 &"]);
});

test("the examples of schedules print what the page shows", async () => {
  await expectPageWorks("docs/schedules.md", ["hopmq up > up.log 2>&1 &"]);
});
