// Plain JavaScript that imports only Node's own modules: it runs before anything is installed.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Set during our own install, which runs `prepare` and so comes back here. */
const INSTALLING = "HOPMQ_INSTALLING";

/** Makes node_modules hold what the lock file names, unless it does. Returns whether it does now. */
export function install(root) {
  if (process.env[INSTALLING] === root || isInstalled(root)) return true;
  console.error("Installing dependencies...");
  // The npm that called us hands its settings down, and NODE_ENV=production leaves out the compiler.
  const overrides = "--include=dev --include=optional --global=false --dry-run=false --json=false";
  const { status } = spawnSync(`npm ci ${overrides} --no-audit --no-fund`, {
    cwd: root,
    shell: true,
    env: { ...process.env, [INSTALLING]: root },
    // Standard output belongs to the caller: `npm pack` prints the tarball's name there.
    stdio: ["ignore", process.stderr, process.stderr],
  });
  return status === 0;
}

function isInstalled(root) {
  const { packages } = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8"));
  const isPresent = (path) => installedVersion(join(root, path)) === packages[path].version;
  // A tool names a native build for each platform. A node_modules from another machine has the wrong one.
  const hasNativeBuild = ({ optionalDependencies = {} }) => {
    const builds = Object.keys(optionalDependencies)
      .map((name) => `node_modules/${name}`)
      .filter((path) => packages[path]?.os?.includes(process.platform))
      .filter((path) => packages[path].cpu?.includes(process.arch));
    return builds.length === 0 || builds.some(isPresent);
  };
  return Object.entries(packages).every(
    ([path, entry]) => path === "" || entry.optional || (isPresent(path) && hasNativeBuild(entry)),
  );
}

function installedVersion(directory) {
  try {
    return JSON.parse(readFileSync(join(directory, "package.json"), "utf8")).version;
  } catch {
    // It is missing, or an interrupted install left it half written.
    return undefined;
  }
}
