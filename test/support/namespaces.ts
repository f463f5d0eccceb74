import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import type { TestContext } from "vitest";

const ip = (words: string) => execFileSync("ip", words.split(" "), { encoding: "utf8" });

/** Hosts that are wired only to each other, and last as long as the test. Without the privilege it is skipped. */
export class Namespaces {
  readonly #prefix = `hopmq-test-${randomBytes(4).toString("hex")}-`;

  constructor(context: TestContext, hosts: readonly string[]) {
    for (const name of hosts.map((host) => this.nameOf(host))) {
      const { status, error } = spawnSync("ip", ["netns", "add", name]);
      if (error && process.env.CI) throw error;
      if (status !== 0) context.skip("network namespaces take iproute2, and root on Linux");
      context.onTestFinished(() => {
        // Only what the test has started can be in there.
        const pids = ip(`netns pids ${name}`).split("\n").filter(Boolean);
        if (pids.length > 0) spawnSync("bash", ["-c", `kill -9 ${pids.join(" ")}`]);
        ip(`netns delete ${name}`);
      });
      ip(`-n ${name} link set lo up`);
    }
  }

  nameOf(host: string) {
    return this.#prefix + host;
  }

  ip(host: string, words: string) {
    return ip(`-n ${this.nameOf(host)} ${words}`);
  }

  /** Joins two hosts on a /24. Each one's interface is called to-OTHER, and is made inside it. */
  wire(a: string, addressOfA: string, b: string, addressOfB: string) {
    this.ip(a, `link add name to-${b} type veth peer name to-${a} netns ${this.nameOf(b)}`);
    for (const [host, address, other] of [
      [a, addressOfA, b],
      [b, addressOfB, a],
    ] as const) {
      this.ip(host, `address add ${address}/24 dev to-${other}`);
      this.ip(host, `link set dev to-${other} up`);
    }
  }
}
