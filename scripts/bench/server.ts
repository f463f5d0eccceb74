import { spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { KiB } from "../../src/model/units.js";

/** The unit of the times in /proc, on every Linux. */
const TICK_MS = 10;

const running = new Set<Server>();

/** Ends every server that the benchmark has started. With SIGTERM, nodes get to write their profiles. */
export async function stopServers(signal: NodeJS.Signals): Promise<void> {
  await Promise.all([...running].map((server) => server.stop(signal)));
}

/** One broker's process, through any number of restarts. */
export class Server {
  readonly name: string;
  readonly #command: readonly [program: string, ...args: string[]];
  readonly #readyText: string;
  #child: ChildProcess | undefined;

  /** It is ready once it has logged `readyText`. */
  constructor(name: string, command: readonly [program: string, ...args: string[]], readyText: string) {
    this.name = name;
    this.#command = command;
    this.#readyText = readyText;
  }

  get cpuMs(): number {
    return cpuMsOf(this.#child?.pid);
  }

  /** It is 0 while the server is down. */
  get memoryBytes(): number {
    return this.#child ? memoryOf(this.#child.pid) : 0;
  }

  /** Resolves once it is ready, or has been stopped. A server that ends by itself ends the benchmark. */
  start(): Promise<void> {
    const [program, ...args] = this.#command;
    const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"] });
    this.#child = child;
    running.add(this);
    return new Promise((resolve) => {
      let log = "";
      child.stderr.setEncoding("utf8").on("data", (text: string) => {
        log += text;
        if (log.includes(this.#readyText)) resolve();
      });
      child.once("close", (status, signal) => {
        if (this.#child !== child) return resolve();
        this.#forget();
        throw new Error(`${this.name} ended with ${status ?? signal}:\n${log}`);
      });
    });
  }

  /** A second process with the same command, not yet started. */
  twin(): Server {
    return new Server(this.name, this.#command, this.#readyText);
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    const child = this.#child;
    if (!child) return;
    this.#forget();
    child.kill(signal);
    await once(child, "close");
  }

  #forget(): void {
    this.#child = undefined;
    running.delete(this);
  }
}

/** The time that all of a process's threads have run, in the kernel too. */
export function cpuMsOf(pid: number | undefined): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "latin1").split(") ")[1]!.split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * TICK_MS;
}

/** RssAnon, which leaves out mapped files. */
export function memoryOf(pid: number | undefined): number {
  return Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "latin1"))?.[1] ?? 0) * KiB;
}

/** The most memory that each server had while `work` ran. */
export async function peakMemory(
  servers: readonly Pick<Server, "memoryBytes">[],
  work: () => Promise<unknown>,
): Promise<number[]> {
  let peaks = servers.map(() => 0);
  const look = () => (peaks = servers.map((server, index) => Math.max(peaks[index]!, server.memoryBytes)));
  const timer = setInterval(look, 50);
  await work().finally(() => clearInterval(timer));
  return look();
}
