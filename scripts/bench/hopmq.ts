import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "hopmq";
import type { Client, SendOptions } from "hopmq";
import { startFaultProxy } from "../../test/support/fault-proxy.js";
import type { FaultProxy, Shape } from "../../test/support/fault-proxy.js";
import { freePorts, hopmq as run, MAIN } from "../../test/support/processes.js";
import type { Broker } from "./broker.js";
import { timed } from "./figures.js";
import { Server } from "./server.js";
import type { Stage } from "./stage.js";
import { WINDOW } from "./traffic.js";
import type { Send } from "./traffic.js";

export interface NetworkOptions {
  /** Puts a proxy of this shape on each link. */
  readonly shape?: Shape;
  /** Settings by node. A node that is named only here gets no address, and is not started. */
  readonly nodes?: Record<string, object>;
  readonly links?: readonly object[];
  /** Which node dials which, each with settings for its link. Default: each dials the next. */
  readonly pairs?: readonly (readonly [from: string, to: string, settings?: object])[];
  /** Turns on TLS, with these access rules. Every client is called "bench". */
  readonly access?: object;
  /** Flags for Node itself. */
  readonly flags?: readonly string[];
}

export interface Site {
  readonly server: Server;
  readonly address: string;
  readonly data: string;
  connect(): Promise<Client>;
  /** What a command such as "queue list" prints as JSON. */
  ask<Answer>(command: string): Promise<Answer>;
  depth(queue: string): Promise<number>;
}

/** Starts `hopmq serve` for each name. */
export async function startSites<const Names extends readonly string[]>(
  stage: Stage,
  names: Names,
  {
    shape,
    nodes = {},
    links = [],
    flags = [],
    access,
    pairs = names.slice(1).map((to, index) => [names[index]!, to]),
  }: NetworkOptions = {},
): Promise<{ sites: { [Index in keyof Names]: Site }; proxies: FaultProxy[] }> {
  const directory = stage.directory();
  const file = join(directory, "hopmq.json");
  const tls = { dir: join(directory, "certs"), identity: "bench" };
  const ports = await freePorts(names.length);
  const proxies = shape
    ? await Promise.all(pairs.map(([, to]) => startFaultProxy(ports[names.indexOf(to)]!)))
    : [];
  for (const proxy of proxies) {
    proxy.shape(shape!);
    stage.onClear(() => proxy.close());
  }

  const sites = names.map((name, index): Site => {
    const address = `127.0.0.1:${ports[index]}`;
    const data = join(directory, name);
    const profile = stage.profiles ? ["--cpu-prof", `--cpu-prof-dir=${join(stage.profiles, name)}`] : [];
    const serve = [MAIN, "--topology", file, "serve", name, "--data", data];
    const ask = async (command: string) =>
      JSON.parse((await run(`--topology ${file} --node ${address} --json ${command}`)).stdout);
    return {
      server: new Server(name, [process.execPath, ...flags, ...profile, ...serve], "is listening on"),
      address,
      data,
      ask,
      depth: async (queue) => (await ask(`queue show ${queue}`)).depth,
      async connect() {
        const client = await connect(address, access && { tls });
        stage.onClear(() => client.close());
        return client;
      },
    };
  });
  const addressed = names.map((name, index) => [name, { address: sites[index]!.address, ...nodes[name] }]);
  const row = pairs.map(([from, to, settings], index) => ({
    from,
    to,
    address: proxies[index]?.address,
    ...settings,
  }));
  const topology = { nodes: { ...nodes, ...Object.fromEntries(addressed) }, links: [...row, ...links] };
  const security = access && { tls: { dir: tls.dir }, access };
  writeFileSync(file, JSON.stringify({ network: "bench", ...topology, ...security }));
  if (access) for (const command of ["init", "issue bench"]) await run(`--topology ${file} cert ${command}`);
  await Promise.all(sites.map(({ server }) => server.start()));
  return { sites: sites as { [Index in keyof Names]: Site }, proxies };
}

/** A send that is refused is an unhandled rejection, which ends the benchmark. */
export async function senderTo(site: Site, address: string, options?: SendOptions): Promise<Send> {
  const client = await site.connect();
  return (body, confirmed) => void client.send(address, body, options).then(confirmed);
}

export async function consume(
  site: Site,
  queue: string,
  arrived: (body: Buffer) => void,
  prefetch = WINDOW,
): Promise<void> {
  const messages = (await site.connect()).receive(queue, { prefetch });
  void (async () => {
    for await (const message of messages) {
      arrived(message.body);
      void message.ack();
    }
  })();
}

/** Nodes from mq1 onwards, with a sender at the first and a consumer of "orders" at the last. */
export async function startRow(
  stage: Stage,
  length: number,
  arrived: (body: Buffer) => void,
  options?: NetworkOptions,
) {
  const names = Array.from({ length }, (_, index) => `mq${index + 1}`);
  const { sites } = await startSites(stage, names, options);
  await consume(sites.at(-1)!, "orders", arrived);
  const addSender = () => senderTo(sites[0]!, `orders@mq${length}`);
  return { sites, servers: sites.map(({ server }) => server), send: await addSender(), addSender };
}

export async function startChain(stage: Stage, arrived: (body: Buffer) => void, options?: NetworkOptions) {
  const row = await startRow(stage, 3, arrived, options);
  return { ...row, sites: row.sites as [Site, Site, Site], servers: row.servers as [Server, Server, Server] };
}

/** Kills a node, and returns the time from its new start to a confirmed send. */
export async function restart(site: Site): Promise<number> {
  await site.server.stop("SIGKILL");
  return timed(async () => {
    await site.server.start();
    const client = await site.connect();
    await client.send("probe", "");
    await client.close();
  });
}

/** Leaves out the reserve, which a node holds against a full disk whatever it stores. */
export function storeBytes({ data }: Site): number {
  return readdirSync(data, { recursive: true, encoding: "utf8" })
    .filter((name) => name !== "RESERVE")
    .reduce((sum, name) => sum + (statSync(join(data, name), { throwIfNoEntry: false })?.size ?? 0), 0);
}

export function hopmq(stage: Stage): Broker {
  return {
    name: "hopmq",
    startChain: (arrived) => startChain(stage, arrived),
    startAlone: (arrived) => startRow(stage, 1, arrived),
  };
}
