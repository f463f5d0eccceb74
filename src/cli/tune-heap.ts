import { setFlagsFromString } from "node:v8";

/**
 * Suits V8 to a node, whose heap is small and through which many buffers pass. Unlike the flags that size
 * the heap, these are read at each collection, so they take effect in a process that is already running.
 */
export function tuneHeap(): void {
  // Buffers count against the heap's limit, so left alone it is collected in full after every few megabytes.
  setFlagsFromString("--heap-growing-percent=200");
  // A larger young generation is collected less often, and dead buffers pile up meanwhile.
  setFlagsFromString("--semi-space-growth-factor=1");
}
