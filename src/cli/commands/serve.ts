import { fileSource, startNodeOf } from "../../server/start-node.js";
import { nodeNamed } from "../find-node.js";
import { defaultDirectory } from "../options.js";
import type { GlobalOptions } from "../options.js";
import { HangUps } from "../running/hang-ups.js";
import { whenAborted } from "../stop-signal.js";
import { createLog } from "../terminal/log.js";
import type { LogOptions } from "../terminal/log.js";
import { tuneHeap } from "../tune-v8.js";

interface ServeOptions extends GlobalOptions, LogOptions {
  readonly data?: string;
}

export async function serve(named: string, options: ServeOptions, stop: AbortSignal): Promise<void> {
  tuneHeap();
  const hangUps = new HangUps();
  const source = fileSource(options.topology);
  const topology = await source.read();
  const { name } = nodeNamed(named, topology, options.topology);
  if (stop.aborted) return;
  const log = createLog(options).child({ node: name });
  const node = await startNodeOf(topology, source, name, options.data ?? defaultDirectory(name), log);
  hangUps.reload([node], log);
  await whenAborted(stop);
  await node.stop();
}
