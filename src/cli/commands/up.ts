import { join } from "node:path";
import { formatEndpoint, formatEndpoints, parseEndpoint } from "../../model/endpoint.js";
import { fileSource, startNodeOf } from "../../server/start-node.js";
import type { RunningNode } from "../../server/start-node.js";
import type { Topology } from "../../topology/topology.js";
import { dialledLocally } from "../find-node.js";
import { commandToType } from "../options.js";
import type { GlobalOptions } from "../options.js";
import { HangUps } from "../running/hang-ups.js";
import { localPlacer } from "../running/place-locally.js";
import { whenAborted } from "../stop-signal.js";
import { createLog } from "../terminal/log.js";
import type { LogOptions } from "../terminal/log.js";
import { printResult } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";
import { tuneHeap } from "../tune-v8.js";
import { writeUpRecord } from "../up-record.js";

interface UpOptions extends GlobalOptions, LogOptions {
  readonly data: string;
}

interface Placed {
  readonly name: string;
  readonly address: string;
  readonly http: string | undefined;
  readonly directory: string;
  /** The address in the topology, if the node could not have it here. */
  readonly insteadOf: string | undefined;
}

export async function up(options: UpOptions, stop: AbortSignal): Promise<void> {
  tuneHeap();
  const hangUps = new HangUps();
  const source = { ...fileSource(options.topology), place: localPlacer() };
  const written = await source.read();
  const topology = await source.place(written);
  const log = createLog(options);
  const running: RunningNode[] = [];
  const placed: Placed[] = [];
  let removeRecord: (() => void) | undefined;
  try {
    for (const name of startingOrder(topology)) {
      if (stop.aborted) return;
      const directory = join(options.data, name);
      const node = await startNodeOf(topology, source, name, directory, log.child({ node: name }));
      running.push(node);
      const address = formatEndpoint(dialledLocally(parseEndpoint(node.address)));
      const wanted = written.nodes.get(name)?.addresses ?? [];
      const moved = wanted.length > 0 && wanted !== topology.nodes.get(name)?.addresses;
      placed.push({
        name,
        address,
        http: node.http,
        directory,
        insteadOf: moved ? formatEndpoints(wanted) : undefined,
      });
    }
    const order = [...topology.nodes.keys()];
    placed.sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
    removeRecord = writeUpRecord({ topology: options.topology, nodes: placed });
    await printResult(options, placed, describe(placed, options));
    hangUps.reload(running, log);
    await whenAborted(stop);
  } finally {
    await Promise.all(running.map((node) => node.stop()));
    removeRecord?.();
  }
}

/**
 * A node goes after those that it dials, so that its log does not begin with a link that is down. Nodes that
 * take any port go last, so that they cannot take one that is meant for another.
 */
function startingOrder({ nodes, links }: Topology): string[] {
  const seen = new Set<string>();
  const visit = (name: string): string[] => {
    if (seen.has(name)) return [];
    seen.add(name);
    return [...links.filter(({ from }) => from === name).flatMap(({ to }) => visit(to)), name];
  };
  return [...nodes.values()]
    .sort((a, b) => Number(a.listen[0]?.port === 0) - Number(b.listen[0]?.port === 0))
    .flatMap(({ name }) => visit(name));
}

function describe(placed: readonly Placed[], { topology }: GlobalOptions): string {
  const anyMoved = placed.some(({ insteadOf }) => insteadOf !== undefined);
  const table = formatTable(placed, [
    { title: "NODE", text: ({ name }) => name, style: () => "bold" },
    { title: "ADDRESS", text: ({ address }) => address },
    ...(placed.some(({ http }) => http) ? [{ title: "HTTP", text: ({ http }: Placed) => http ?? "" }] : []),
    { title: "DATA", text: ({ directory }) => directory },
    { title: anyMoved ? "INSTEAD OF" : "", text: ({ insteadOf }) => insteadOf ?? "" },
  ]);
  const [first, last] = [placed[0]?.name, placed.at(-1)?.name];
  const hints = [
    `-n ${first} send orders@${last} hello`,
    `-n ${last} receive orders`,
    `-n ${first} link list`,
  ];
  return [
    "",
    table,
    ...(anyMoved ? ["", "Nodes whose addresses this machine cannot give them run on loopback."] : []),
    "",
    "Ctrl-C stops the nodes. In another terminal, from this directory, try:",
    ...hints.map((hint) => `  ${commandToType(topology, hint)}`),
    "",
  ].join("\n");
}
