// Brings node_modules and dist up to date, and is quick when they are. A fresh clone needs only Node.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { install } from "./install.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const INPUTS = ["src", "scripts/precompile.js", "tsconfig.json", "package.json", "package-lock.json"];
const STAMP = "node_modules/.cache/hopmq/build";

process.chdir(ROOT);
if (!install(ROOT)) process.exit(1);

// The build keeps bytecode, which suits only the Node that made it.
const inputs = `${process.version} ${fingerprint(INPUTS)}`;
// The stamp covers the output too, so that a dist which was edited or built some other way is replaced.
const stamp = () => `${inputs} ${fingerprint(["dist"])}`;
if (!fs.existsSync(STAMP) || fs.readFileSync(STAMP, "utf8") !== stamp()) {
  compile();
  fs.mkdirSync(dirname(STAMP), { recursive: true });
  fs.writeFileSync(STAMP, stamp());
}

function compile() {
  console.error("Building...");
  // The compiler never removes the output of a source that has gone.
  fs.rmSync("dist", { recursive: true, force: true });
  // The console runs in a browser, so it is compiled against other types.
  for (const project of [".", "src/console"]) runNode("node_modules/typescript/bin/tsc", "-p", project);
  runNode("scripts/precompile.js");
  fs.cpSync("src/console", "dist/console", { recursive: true, filter: (path) => !/\.(ts|json)$/.test(path) });
  fs.chmodSync("dist/cli/main.js", 0o755);
}

function runNode(...args) {
  const { status } = spawnSync(process.execPath, args, { stdio: ["ignore", process.stderr, process.stderr] });
  if (status !== 0) process.exit(1);
}

function fingerprint(paths) {
  const hash = createHash("sha256");
  for (const file of paths.flatMap(filesAt).sort()) hash.update(`\0${file}\0`).update(fs.readFileSync(file));
  return hash.digest("hex");
}

function filesAt(path) {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return fs.readdirSync(path).flatMap((name) => filesAt(join(path, name)));
  return stats ? [path] : [];
}
