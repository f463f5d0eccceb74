import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { systemCodeOf } from "../model/errors.js";
import { fileError } from "./file-error.js";
import { DEFAULT_TOPOLOGY } from "./options.js";

/** In the working directory. It holds a file for each running `hopmq up`, named by its process id. */
const DIRECTORY = ".hopmq-up";

/** Where `hopmq up` put the nodes, which is not always where the topology says. */
interface UpRecord {
  readonly topology: string;
  readonly nodes: readonly { readonly name: string; readonly address: string }[];
}

/** Returns a function that removes the record. */
export function writeUpRecord({ topology, nodes }: UpRecord): () => void {
  const file = join(DIRECTORY, String(process.pid));
  try {
    for (const pid of recordedPids()) if (!isRunning(pid)) rmSync(join(DIRECTORY, pid), { force: true });
    mkdirSync(DIRECTORY, { recursive: true });
    writeFileSync(file, JSON.stringify({ topology: resolve(topology), nodes }));
  } catch (error) {
    throw fileError(`note the nodes' addresses in ${DIRECTORY}`, error);
  }
  return () => {
    rmSync(file, { force: true });
    if (existsSync(DIRECTORY) && readdirSync(DIRECTORY).length === 0) rmdirSync(DIRECTORY);
  };
}

/** The nodes that a `hopmq up` of that topology runs. With no topology to go by, any `up` will do. */
export function nodesUnderUp(topology: string): { name: string; address: string; topology: string }[] {
  const anyTopology = topology === DEFAULT_TOPOLOGY && !existsSync(topology);
  return recordedPids()
    .filter(isRunning)
    .flatMap((pid) => {
      try {
        const record = JSON.parse(readFileSync(join(DIRECTORY, pid), "utf8")) as UpRecord;
        if (!anyTopology && record.topology !== resolve(topology)) return [];
        return record.nodes.map(({ name, address }) => ({ name, address, topology: record.topology }));
      } catch {
        // That `up` is just starting or stopping.
        return [];
      }
    });
}

function recordedPids(): string[] {
  return existsSync(DIRECTORY) ? readdirSync(DIRECTORY).filter((name) => /^[1-9]\d*$/.test(name)) : [];
}

function isRunning(pid: string): boolean {
  try {
    return process.kill(Number(pid), 0);
  } catch (error) {
    return systemCodeOf(error) === "EPERM";
  }
}
