import { spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { until } from "./processes.js";

/** The path of a program that is in one of these directories, or on the PATH. */
export function findProgram(name: string, ...directories: string[]) {
  const places = [...directories, ...(process.env.PATH ?? "").split(":")];
  return places.map((directory) => join(directory, name)).find((path) => existsSync(path));
}

/** Another product's server, through any number of restarts. Signals go to its one process. */
export class BrokerProcess {
  /** All that it has printed since its last start. */
  log = "";
  #child: ChildProcess | undefined;

  constructor(
    private readonly command: readonly [program: string, ...args: string[]],
    private readonly options: { cwd?: string; env?: NodeJS.ProcessEnv } = {},
  ) {}

  get pid() {
    return this.#child?.pid;
  }

  /** Resolves once `isReady` says so. */
  async start(isReady: () => unknown) {
    const [program, ...args] = this.command;
    const child = spawn(program, args, { ...this.options, stdio: ["ignore", "pipe", "pipe"] });
    this.#child = child;
    this.log = "";
    for (const output of [child.stdout, child.stderr])
      output.setEncoding("utf8").on("data", (text: string) => (this.log += text));
    child.on("exit", () => (this.#child = undefined));
    await until(() => {
      if (this.#child !== child) throw new Error(`${program} did not start: ${this.log}`);
      return isReady();
    }, 120_000);
  }

  signal(signal: NodeJS.Signals) {
    this.#child?.kill(signal);
  }

  async end(signal: NodeJS.Signals) {
    if (!this.#child) return;
    const ended = once(this.#child, "exit");
    this.signal(signal);
    await ended;
  }
}
