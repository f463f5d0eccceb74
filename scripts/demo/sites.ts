import { spawn } from "node:child_process";
import type { ChildProcess, StdioOptions } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { connect } from "../../src/client/index.js";

export const NAMES = ["mq1", "mq2", "mq3"] as const;
export type Name = (typeof NAMES)[number];

/** One port for each site, and then that of the console. */
export const PORT_OFFSETS = [0, 10, 20, 80];

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const START_PATIENCE_MS = 60_000;

/** mq1 - mq2 - mq3, each a `hopmq serve` process, in a directory that lasts until `close`. */
export class Sites {
  readonly directory = mkdtempSync(join(tmpdir(), "hopmq-demo-"));
  readonly topology = join(this.directory, "hopmq.yaml");
  readonly #ports: readonly number[];
  readonly #stop: AbortSignal;
  readonly #nodes = new Map<Name, ChildProcess>();
  readonly #children = new Set<ChildProcess>();

  /** Once `stop` has aborted, no process is started. */
  constructor(ports: readonly number[], stop: AbortSignal) {
    this.#ports = ports;
    this.#stop = stop;
    const lines = [
      "network: demo",
      "nodes:",
      ...NAMES.map(
        (name) =>
          `  ${name}: { address: ${this.address(name)}${name === "mq1" ? `, http: ${this.http}` : ""} }`,
      ),
      "links:",
      "  - { from: mq1, to: mq2 }",
      "  - { from: mq2, to: mq3 }",
    ];
    writeFileSync(this.topology, `${lines.join("\n")}\n`);
  }

  /** Where mq1 serves the console. */
  get http(): string {
    return `127.0.0.1:${this.#ports.at(-1)}`;
  }

  address(name: Name): string {
    return `127.0.0.1:${this.#ports[NAMES.indexOf(name)]}`;
  }

  pid(name: Name): number | undefined {
    return this.#nodes.get(name)?.pid;
  }

  /** Resolves once the node answers. */
  async start(name: Name): Promise<void> {
    const logFile = join(this.directory, `${name}.log`);
    const log = openSync(logFile, "a");
    const node = this.#spawn(["serve", name], ["ignore", log, log]);
    closeSync(log);
    this.#nodes.set(name, node);
    const deadline = performance.now() + START_PATIENCE_MS;
    while (!(await answers(this.address(name)))) {
      if (!this.#children.has(node) || performance.now() > deadline) {
        throw new Error(`${name} did not start. Its log:\n${readFileSync(logFile, "utf8")}`);
      }
      await sleep(50);
    }
  }

  async kill(name: Name): Promise<void> {
    this.#nodes.get(name)?.kill("SIGKILL");
    await this.ended(name);
  }

  async ended(name: Name): Promise<void> {
    const node = this.#nodes.get(name);
    if (node && this.#children.has(node)) await once(node, "exit");
  }

  /** Runs `hopmq` with these words, and returns what it printed. Throws if it fails. */
  async run(words: string, input = ""): Promise<string> {
    const child = this.#spawn(words.split(" "), "pipe");
    // A command that fails early reads no input, and its status tells of that.
    child.stdin!.on("error", () => {}).end(input);
    const [output, errors] = await Promise.all([
      text(child.stdout!),
      text(child.stderr!),
      once(child, "exit"),
    ]);
    if (child.exitCode !== 0) throw new Error(`hopmq ${words} failed.\n${errors}`);
    return output;
  }

  async close(): Promise<void> {
    // Their data is about to go, so there is nothing for a gentler stop to finish.
    for (const child of this.#children) child.kill("SIGKILL");
    await Promise.all(Array.from(this.#children, (child) => once(child, "exit")));
    rmSync(this.directory, { recursive: true, force: true });
  }

  #spawn(words: readonly string[], stdio: StdioOptions): ChildProcess {
    this.#stop.throwIfAborted();
    const env = { ...process.env, HOPMQ_TOPOLOGY: this.topology };
    const child = spawn(process.execPath, [MAIN, ...words], { cwd: this.directory, env, stdio });
    this.#children.add(child);
    return child.on("exit", () => this.#children.delete(child));
  }
}

function answers(address: string): Promise<boolean> {
  return connect(address).then(
    (client) => client.close().then(() => true),
    () => false,
  );
}
