import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cleanUp, freePorts, tempDirectory } from "../support/processes.js";
import { freshClone } from "./fresh-clone.js";
import { ROOT, sh, Shell } from "./shell.js";

afterAll(cleanUp);

const EXPORTS = {
  hopmq: ["HopmqError", "connect"],
  "hopmq/node": ["startNode"],
  "hopmq/patterns": [
    "aggregate",
    "checkIn",
    "checkOut",
    "composedProcessor",
    "contentFilter",
    "dynamicRouter",
    "enrich",
    "filter",
    "followSlip",
    "gateway",
    "normalise",
    "pipeline",
    "processManager",
    "recipientList",
    "resequence",
    "routingSlip",
    "scatterGather",
    "split",
    "translate",
    "wireTap",
  ],
  "hopmq/testing": ["startNetwork"],
};

async function newProject() {
  const project = tempDirectory();
  const [port] = await freePorts(1);
  cpSync(join(ROOT, "test/package/application"), project, { recursive: true });
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  writeFileSync(join(project, "hopmq.yaml"), `network: test\nnodes: { mq1: { address: 127.0.0.1:${port} } }`);
  return project;
}

async function expectCommandWorks(hopmq: string, project: string) {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect(await sh(`${hopmq} --version`, project)).toBe(`${version}\n`);
  const up = new Shell(`exec ${hopmq} up`, project);
  await up.printed("Ctrl-C");
  await sh(`${hopmq} -n mq1 send orders hello`, project);
  expect(await sh(`${hopmq} -n mq1 receive orders`, project)).toBe("hello\n");
  up.signalAll("SIGINT");
  expect(await up.ended).toMatchObject({ status: 0 });
}

async function expectPackageWorks(project: string) {
  await expectCommandWorks("node_modules/.bin/hopmq", project);

  await sh(`node '${ROOT}/node_modules/typescript/bin/tsc'`, project);
  expect(await sh("node main.js", project)).toBe(`{"total":12}\nBAD_ARGUMENT\nshop hq\n`);

  const exportsOf = (name: string) =>
    sh(`node -e 'import("${name}").then((m) => console.log(...Object.keys(m)))'`, project);
  const installed = join(project, "node_modules/hopmq");
  const { exports } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  expect(Object.keys(exports).map((path) => join("hopmq", path))).toEqual(Object.keys(EXPORTS));
  for (const [name, names] of Object.entries(EXPORTS))
    expect(await exportsOf(name)).toBe(`${names.join(" ")}\n`);
  await expect(exportsOf("hopmq/dist/node/node.js")).rejects.toThrow("ERR_PACKAGE_PATH_NOT_EXPORTED");

  const shipped = ["LICENSE", "README.md", "dist", "docs", "package.json", "proto", "topology"];
  expect(readdirSync(installed).filter((name) => name !== "node_modules")).toEqual(shipped);
}

test("the tarball of a fresh clone installs into a project and as a command, and needs no clone", async () => {
  const [clone, project, prefix] = [await freshClone(), await newProject(), tempDirectory()];
  const tarball = (await sh(`npm pack --silent --pack-destination '${project}'`, clone)).trim();
  rmSync(clone, { recursive: true });

  await sh(`npm install ./${tarball} @types/node@20`, project);
  await expectPackageWorks(project);

  await sh(`npm install --global --prefix '${prefix}' ./${tarball}`, project);
  await expectCommandWorks(`'${prefix}/bin/hopmq'`, await newProject());
});

test("the package installs from a git URL", async () => {
  const [clone, project] = [await freshClone("hopmq"), await newProject()];
  await sh(`npm install 'git+file://${clone}' @types/node@20`, project);
  rmSync(clone, { recursive: true });
  await expectPackageWorks(project);
});

test("a fresh clone installs as a command", async () => {
  const prefix = tempDirectory();
  await sh(`npm install --global --prefix '${prefix}' .`, await freshClone());
  await expectCommandWorks(`'${prefix}/bin/hopmq'`, await newProject());
});
