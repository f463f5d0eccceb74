import { setFlagsFromString } from "node:v8";
import { loadCheckedTopology } from "../../routing/check-topology.js";
import { startNodeOf } from "../../server/start-node.js";
import { nodeNamed } from "../find-node.js";
import { defaultDirectory } from "../options.js";
import type { GlobalOptions } from "../options.js";
import { whenAborted } from "../stop-signal.js";
import { createLog } from "../terminal/log.js";
import type { LogOptions } from "../terminal/log.js";

interface ServeOptions extends GlobalOptions, LogOptions {
  readonly data?: string;
}

/**
 * V8 counts buffers against the heap's limit. A node's heap is small and much passes through it, so left alone
 * it would be collected in full after every few megabytes. A higher figure saves no more time, and costs memory.
 */
const HEAP_GROWTH_FLAG = "--heap-growing-percent=200";

export async function serve(named: string, options: ServeOptions, stop: AbortSignal): Promise<void> {
  // Unlike the flags that size the heap, this one is read at each collection, so it still takes effect.
  setFlagsFromString(HEAP_GROWTH_FLAG);
  const topology = await loadCheckedTopology(options.topology);
  const { name } = nodeNamed(named, topology, options.topology);
  if (stop.aborted) return;
  const log = createLog(options).child({ node: name });
  const node = await startNodeOf(topology, name, options.data ?? defaultDirectory(name), log);
  await whenAborted(stop);
  await node.stop();
}
