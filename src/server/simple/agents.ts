import { openClient } from "../../client/client.js";
import type { Client } from "../../client/client.js";
import type { Nodes } from "../../client/line.js";
import type { Clock } from "../../model/clock.js";
import { DEFAULT_ENDPOINT } from "../../model/endpoint.js";
import { HopmqError } from "../../model/errors.js";
import type { Random } from "../../model/random.js";
import { withCommas } from "../../model/text.js";
import type { Door } from "../../transport/network.js";
import { innerNetwork } from "../inner-network.js";
import type { Visit } from "../rule.js";
import { AGENT_PATIENCE_MS, MAX_AGENTS } from "./limits.js";

/** How long a client is kept after its last call. */
const AGENT_IDLE_MS = 600_000;

export interface AgentParts {
  readonly doors: readonly Door[];
  readonly clock: Clock;
  readonly random: Random;
}

interface Agent {
  readonly client: Promise<Client>;
  calls: number;
  usedAt: number;
}

/** The node itself, as the library sees it when it acts for the caller of `visit`. */
export function nodesFor({ doors, clock, random }: AgentParts, visit: Visit): Nodes {
  const network = innerNetwork(doors, clock, visit);
  return { network, clock, random, endpoints: [DEFAULT_ENDPOINT], preferred: 0 };
}

/** A client of the node for each caller. All of a caller's connections share it, so their sends share bundles. */
export class Agents {
  readonly #parts: AgentParts;
  readonly #agents = new Map<string, Agent>();
  #isSweepDue = false;

  constructor(parts: AgentParts) {
    this.#parts = parts;
  }

  async use<Result>({ party, remote }: Visit, work: (client: Client) => Promise<Result>): Promise<Result> {
    const host = remote.replace(/:\d+$/, "");
    const key = `${party.identity?.kind} ${party.identity?.name} ${party.loopback} ${host}`;
    const agent = this.#agents.get(key) ?? this.#hire(key, { party, remote: host });
    agent.calls++;
    try {
      return await work(await agent.client);
    } finally {
      agent.calls--;
      agent.usedAt = this.#parts.clock.now();
    }
  }

  #hire(key: string, visit: Visit): Agent {
    if (this.#agents.size >= MAX_AGENTS) this.#makeRoom();
    const nodes = nodesFor(this.#parts, visit);
    const client = openClient(nodes, nodes.endpoints, { timeout: AGENT_PATIENCE_MS });
    client.catch(() => this.#agents.delete(key));
    const agent = { client, calls: 0, usedAt: 0 };
    this.#agents.set(key, agent);
    this.#sweepLater();
    return agent;
  }

  #makeRoom(): void {
    const [longest] = this.#resting().sort(([, a], [, b]) => a.usedAt - b.usedAt);
    if (longest) return this.#dismiss(...longest);
    const busy = `The node has calls of ${withCommas(MAX_AGENTS)} different callers under way`;
    throw new HopmqError("LIMIT_REACHED", `${busy}. Try again in a moment.`);
  }

  #sweepLater(): void {
    if (this.#isSweepDue || this.#agents.size === 0) return;
    const { clock } = this.#parts;
    this.#isSweepDue = true;
    clock.after(AGENT_IDLE_MS, () => {
      for (const [key, agent] of this.#resting())
        if (clock.now() - agent.usedAt >= AGENT_IDLE_MS) this.#dismiss(key, agent);
      this.#isSweepDue = false;
      this.#sweepLater();
    });
  }

  #resting(): [string, Agent][] {
    return [...this.#agents].filter(([, { calls }]) => calls === 0);
  }

  #dismiss(key: string, { client }: Agent): void {
    this.#agents.delete(key);
    client.then((open) => open.close()).catch(() => {});
  }
}
