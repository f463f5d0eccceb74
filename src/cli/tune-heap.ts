import { setFlagsFromString } from "node:v8";

/**
 * Suits V8 to a node, whose heap is small and through which many buffers pass. Unlike the flags that size
 * the heap, these are read at each collection, so they take effect in a process that is already running.
 */
export function tuneHeap(): void {
  // Buffers count against the heap's limit, so left alone it is collected in full after every few megabytes.
  // A higher figure saves little more time, and takes a draining node close to 200 MiB.
  setFlagsFromString("--heap-growing-percent=125");
  // A larger young generation is collected less often, and dead buffers pile up meanwhile.
  setFlagsFromString("--semi-space-growth-factor=1");
}
