import { spawn } from "node:child_process";
import { delimiter } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { until } from "../support/processes.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** A user's own: none of this checkout's tools are on the path, and npm has not handed its settings down. */
function userEnvironment() {
  const inherited = Object.entries(process.env).filter(
    ([name]) =>
      !/^(HOPMQ_|VITEST|NODE_ENV$|FORCE_COLOR$|npm_(?!config_)|npm_config_local_prefix$)/.test(name),
  );
  const path = process.env.PATH!.split(delimiter).filter((entry) => !entry.includes("node_modules"));
  return {
    ...Object.fromEntries(inherited),
    PATH: path.join(delimiter),
    NO_COLOR: "1",
    npm_config_prefer_offline: "true",
  };
}

/** What a user types, run by bash with no terminal and no input. It cannot outlive the test that began it. */
export class Shell {
  readonly pid: number;
  /** Resolves once it has ended, and so has everything that shares its output. */
  readonly ended: Promise<this>;
  /** The exit status, or the signal that killed it. */
  status: number | string | undefined;
  stdout = "";
  stderr = "";

  constructor(script: string, cwd: string, env: Record<string, string> = {}) {
    const child = spawn("bash", ["-ec", script], {
      cwd,
      env: { ...userEnvironment(), ...env },
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    this.pid = child.pid!;
    child.stdout.setEncoding("utf8").on("data", (text: string) => (this.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => (this.stderr += text));
    this.ended = new Promise((resolve) => {
      child.on("close", (status, signal) => {
        this.status = status ?? signal ?? undefined;
        resolve(this);
      });
    });
    onTestFinished(() => void this.signalAll("SIGKILL"));
  }

  /** Signals every process that it started, as a terminal does. Returns whether there was one. */
  signalAll(signal: NodeJS.Signals) {
    try {
      return process.kill(-this.pid, signal);
    } catch {
      return false;
    }
  }

  async printed(text: string) {
    await until(() => this.stdout.includes(text) || this.status !== undefined, 240_000);
    if (!this.stdout.includes(text))
      throw new Error(`It never said "${text}":\n${this.stdout}${this.stderr}`);
  }
}

/** Runs a script to its end and returns what it printed. Throws if it fails. */
export async function sh(script: string, cwd: string, env: Record<string, string> = {}) {
  const { status, stdout, stderr } = await new Shell(script, cwd, env).ended;
  if (status !== 0) throw new Error(`${script}\nended with ${status}:\n${stdout}${stderr}`);
  return stdout;
}
