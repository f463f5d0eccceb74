import { spawn } from "node:child_process";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** These helpers run what was last built. */
export const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

const PATIENCE_MS = 30_000;

const children = new Set<Run>();
const directories: string[] = [];

/**
 * Kills every process and removes every directory that these helpers made. Pass it to `afterAll`: `afterEach` runs
 * before `onTestFinished`, while a node in the test's own process may still be writing.
 */
export async function cleanUp() {
  await Promise.all([...children].map((child) => child.signal("SIGKILL")));
  for (const directory of directories.splice(0)) rmSync(directory, { recursive: true, force: true });
}

export function tempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "hopmq-test-"));
  directories.push(directory);
  return directory;
}

/** Below the ports that the system hands out by itself, one of which it could give away before a node listens there. */
const PORTS = { first: 20_000, count: 12_000 };

/** Processes that run side by side begin far apart. */
let portsTried = process.pid * 4999;

/** Different loopback ports that nothing listens on. */
export async function freePorts(count: number) {
  const ports: number[] = [];
  while (ports.length < count) {
    const port = PORTS.first + (portsTried++ % PORTS.count);
    if (await isFree(port)) ports.push(port);
  }
  return ports;
}

function isFree(port: number) {
  return new Promise<boolean>((resolve, reject) => {
    const server = createServer();
    server.on("error", (error: NodeJS.ErrnoException) =>
      error.code === "EADDRINUSE" ? resolve(false) : reject(error),
    );
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

/** Polls until `condition` gives something truthy, and returns that. */
export async function until<T>(condition: () => T | Promise<T>, timeoutMs = PATIENCE_MS) {
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline;) {
    const value = await condition();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  throw new Error(`Gave up waiting for ${condition.toString()}`);
}

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
  /** All of standard input. */
  input?: string | Uint8Array;
}

/** A string is split at spaces. */
type Arguments = string | string[];

/** One run of the `hopmq` command. Its standard input stays open unless `input` is given. */
export class Run {
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves once it has ended and all of its output is here. */
  readonly ended: Promise<this>;
  /** The exit status, or the signal that killed it. */
  status: number | string | undefined;
  stderr = "";
  readonly #chunks: Buffer[] = [];

  constructor(args: Arguments, { cwd, env, input }: RunOptions = {}) {
    const words = typeof args === "string" ? args.split(" ") : args;
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("HOPMQ_"));
    this.child = spawn(process.execPath, [MAIN, ...words], {
      cwd,
      env: { ...Object.fromEntries(inherited), ...env },
    });
    this.child.stdout.on("data", (chunk: Buffer) => this.#chunks.push(chunk));
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => (this.stderr += text));
    // A command may end without reading all of its input.
    this.child.stdin.on("error", () => {});
    if (input !== undefined) this.child.stdin.end(input);
    children.add(this);
    this.ended = new Promise((resolve) => {
      this.child.on("close", (status, signal) => {
        this.status = status ?? signal ?? undefined;
        children.delete(this);
        resolve(this);
      });
    });
  }

  get bytes() {
    return Buffer.concat(this.#chunks);
  }

  get stdout() {
    return this.bytes.toString();
  }

  /** The whole lines printed so far. */
  get lines() {
    return this.stdout.split("\n").slice(0, -1);
  }

  /** What a node has logged so far. */
  get log(): { level: string; msg: string; code?: string; state?: string }[] {
    const lines = this.stderr.split("\n").filter((line) => line.startsWith("{") && line.endsWith("}"));
    return lines.map((line) => JSON.parse(line));
  }

  /** Sends a signal and waits for the end. */
  signal(signal: NodeJS.Signals) {
    this.child.kill(signal);
    return this.ended;
  }
}

/** Runs the command to its end, whatever its status. */
export function hopmq(args: Arguments, options: RunOptions = {}) {
  return new Run(args, { input: "", ...options }).ended;
}

export interface TopologyFile {
  network: string;
  nodes: Record<string, Record<string, unknown>>;
  links: ({ from: string; to: string } & Record<string, unknown>)[];
}

/** Real nodes on loopback, with a directory of their own that holds hopmq.yaml and their data. */
export class Sites {
  readonly directory = tempDirectory();
  /** How long a node may take to start. */
  patienceMs = PATIENCE_MS;
  readonly #nodes = new Map<string, Run>();

  /**
   * `drawing` is chains such as "s1 - r1 - hq, s2 - r1", in which each node dials the next. `adjust` may
   * change the topology before it is written. No node is started.
   */
  static async create(drawing: string, adjust?: (topology: TopologyFile) => unknown) {
    const chains = drawing.split(",").map((chain) => chain.trim().split(" - "));
    const names = [...new Set(chains.flat())];
    const ports = await freePorts(names.length);
    const topology: TopologyFile = {
      network: "test",
      nodes: Object.fromEntries(names.map((name, index) => [name, { address: `127.0.0.1:${ports[index]}` }])),
      links: chains.flatMap((chain) => chain.slice(1).map((to, index) => ({ from: chain[index]!, to }))),
    };
    await adjust?.(topology);
    return new Sites(topology);
  }

  private constructor(readonly topology: TopologyFile) {
    writeFileSync(join(this.directory, "hopmq.yaml"), JSON.stringify(topology, null, 2));
  }

  address(name: string) {
    const { listen, address } = this.topology.nodes[name]!;
    return (listen ?? address) as string;
  }

  data(name: string) {
    return join(this.directory, "data", name);
  }

  /** The node's latest process. Its log is its `stderr`. */
  node(name: string) {
    return this.#nodes.get(name)!;
  }

  /** Starts nodes, and waits until they listen. */
  async start(...names: string[]) {
    const start = async (name: string) => {
      const node = new Run(["serve", name], { cwd: this.directory });
      this.#nodes.set(name, node);
      await until(() => {
        if (node.status !== undefined) throw new Error(`${name} did not start: ${node.stderr}`);
        return isListening(this.address(name));
      }, this.patienceMs);
    };
    await Promise.all(names.map(start));
  }

  kill(name: string) {
    return this.node(name).signal("SIGKILL");
  }

  stop(name: string) {
    return this.node(name).signal("SIGTERM");
  }

  /** Begins a command in the sites' directory. */
  begin(args: Arguments, options: RunOptions = {}) {
    return new Run(args, { cwd: this.directory, ...options });
  }

  /** Runs a command there to its end, whatever its status. */
  run(args: Arguments, options: RunOptions = {}) {
    return hopmq(args, { cwd: this.directory, ...options });
  }

  /** Runs a command with --json and returns what it printed. Throws if it fails. */
  async json(args: string, options: RunOptions = {}) {
    const { status, stdout, stderr } = await this.run(`${args} --json`, options);
    if (status !== 0) throw new Error(`hopmq ${args} ended with ${status}: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** The depth of a queue such as "to_mq2@mq1", or 0 if there is none. */
  async depth(queue: string): Promise<number> {
    const queues = await this.json(`-n ${this.address(queue.split("@")[1]!)} queue list`);
    return queues.find(({ name }: { name: string }) => name === queue)?.depth ?? 0;
  }
}

function isListening(address: string) {
  const [host, port] = address.split(":");
  return new Promise<boolean>((resolve) => {
    const socket = connect(Number(port), host!);
    socket.on("error", () => resolve(false));
    socket.on("connect", () => {
      socket.destroy();
      resolve(true);
    });
  });
}
