// Writes the script and the bytecode that src/cli/precompiled.ts loads, from what the compiler has left in dist.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "esbuild";
import { BYTECODE_FILE, SCRIPT_FILE, sealOf } from "../dist/cli/precompiled.js";

/** The definitions of the commands import their code only when it is run. That of all others is left out. */
const onlySend = {
  name: "only-send",
  setup({ onResolve }) {
    onResolve({ filter: /./ }, ({ path, kind, importer }) => {
      const isCommand = kind === "dynamic-import" && dirname(importer).endsWith("definitions");
      return isCommand && !path.endsWith("/send.js") ? { external: true } : undefined;
    });
  },
};

const { metafile } = await build({
  entryPoints: ["dist/cli/run.js"],
  outfile: SCRIPT_FILE,
  bundle: true,
  platform: "node",
  format: "iife",
  globalName: "exported",
  banner: { js: '(function (require, importMetaUrl) { "use strict";' },
  footer: { js: "return exported; })" },
  define: { "import.meta.url": "importMetaUrl" },
  supported: { "dynamic-import": false },
  // grpc-js asks for it only to serve channelz and load reports.
  external: ["@grpc/proto-loader"],
  plugins: [onlySend],
  metafile: true,
});

writeFileSync(join(dirname(SCRIPT_FILE), "LICENSES.txt"), licencesOf(Object.keys(metafile.inputs)));
const source = readFileSync(SCRIPT_FILE);
const bytecode = bytecodeOf(source.toString());
writeFileSync(BYTECODE_FILE, Buffer.concat([sealOf(source, bytecode), bytecode]));

/** V8 compiles a function when it is first called, unless told otherwise. And it takes bytecode only under its usual flags. */
function bytecodeOf(text) {
  setFlagsFromString("--no-lazy");
  const script = new Script(text, { filename: SCRIPT_FILE });
  setFlagsFromString("--lazy");
  return script.createCachedData();
}

/** The script holds copies of other packages, so their terms go with it. */
function licencesOf(inputs) {
  const packages = new Set(inputs.flatMap((input) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  return Array.from(packages, (directory) => {
    const { name, version, license } = JSON.parse(readFileSync(join(directory, "package.json"), "utf8"));
    const files = readdirSync(directory).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(join(directory, file), "utf8"));
    return [`== ${name} ${version}: ${license}\n`, ...texts].join("\n");
  }).join("\n");
}
