// Fails unless every import between the folders of src, or of the directory given, points down.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";

/** From the top down. A folder may import those on later lines, but none on its own. */
const LAYERS = [
  ["cli", "testing"],
  ["bridges", "patterns", "console"],
  ["server"],
  ["client"],
  ["recovery"],
  ["node"],
  ["link"],
  ["queues"],
  ["routing"],
  ["access"],
  ["store"],
  ["topology"],
  ["transport"],
  ["model"],
  ["gen"],
];

/** Folders that may use less than all that lies below. The client knows the wire, not the node. */
const ONLY: Record<string, string[]> = {
  bridges: ["client/index.js", "model"],
  // Beside the public client, only its checks of arguments and bodies, which do nothing.
  patterns: [
    ...["index", "arguments", "body", "label", "streamed-body"].map((file) => `client/${file}.js`),
    "model",
  ],
  // It runs in a browser, and knows only the HTTP API.
  console: [],
  client: ["transport", "model", "gen"],
};

const RELATIVE_IMPORT = /\b(?:from|import)\s*\(?\s*["'`](\.\.?\/[^"'`]*)["'`]/g;

const root = process.argv[2] ?? "src";
const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
const problems = files.sort().flatMap(problemsOf);
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`Imports point down in all ${files.length} files.`);

function problemsOf(file: string): string[] {
  const path = join(root, file);
  const folder = folderOf(file);
  const layer = LAYERS.findIndex((folders) => folders.includes(folder));
  if (layer === -1)
    return [`${path}: ${folder} has no place in the order. Add it to scripts/check-imports.ts.`];
  const allowed = ONLY[folder] ?? LAYERS.slice(layer + 1).flat();
  const source = readFileSync(path, "utf8");
  return [...source.matchAll(RELATIVE_IMPORT)].flatMap(({ 1: specifier = "", index }) => {
    const imported = join(dirname(file), specifier);
    const target = folderOf(imported);
    if (target === folder || allowed.includes(target) || allowed.includes(imported)) return [];
    const line = source.slice(0, index).split("\n").length;
    return [`${path}:${line}: ${folder} may not import ${target}. Move the code down, or pass it in.`];
  });
}

function folderOf(file: string): string {
  return file.split(sep)[0] ?? "";
}
