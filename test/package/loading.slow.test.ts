import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { freePorts, MAIN } from "../support/processes.js";
import { ROOT } from "./shell.js";

const asModule = (source: string) => `data:text/javascript,${encodeURIComponent(source)}`;

const HOOK = asModule(`
  import { writeSync } from "node:fs";
  export const load = (url, context, next) => (writeSync(1, url + "\\n"), next(url, context));
`);
const SPY = asModule(`import { register } from "node:module"; register(${JSON.stringify(HOOK)});`);

/** The packages and the folders of hopmq that a run of Node imports from. */
async function loadedBy(...args: string[]) {
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", SPY, ...args], {
    cwd: ROOT,
  }).catch((failure: { stdout: string }) => failure);
  const files = stdout.split("\n").filter((line) => line.startsWith("file:"));
  return files.map(
    (file) => /.*\/node_modules\/([^/]+)/.exec(file)?.[1] ?? /\/dist\/([^/]+)/.exec(file)?.[1],
  );
}

const among = (names: string[], loaded: unknown[]) => names.filter((name) => loaded.includes(name));

test('import "hopmq" loads neither LevelDB nor any bridge', async () => {
  const loaded = await loadedBy("--input-type=module", "--eval", 'import "hopmq"');
  expect(among(["client", "level", "classic-level", "store", "bridges", "mqtt", "amqplib"], loaded)).toEqual([
    "client",
  ]);
});

test("hopmq send imports nothing but what starts its precompiled script", async () => {
  const [port] = await freePorts(1);
  expect(await loadedBy(MAIN, "-n", `127.0.0.1:${port}`, "send", "a", "b")).toEqual(["cli", "cli"]);
});

test("a bridge's package is loaded by that bridge alone", async () => {
  const [port] = await freePorts(1);
  const packagesOf = async (command: string) =>
    among(
      ["client", "mqtt", "amqplib"],
      await loadedBy(MAIN, "-n", `127.0.0.1:${port}`, ...command.split(" ")),
    );
  const commands = [
    "request a b",
    "bridge mqtt no --name a --in a",
    "bridge amqp no --name a --in a",
    "bridge webhook a no",
  ];
  expect(await Promise.all(commands.map(packagesOf))).toEqual([
    ["client"],
    ["client", "mqtt"],
    ["client", "amqplib"],
    ["client"],
  ]);
});
