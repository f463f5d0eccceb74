import { constants, PerformanceObserver } from "node:perf_hooks";
import type { NodeGCPerformanceDetail, PerformanceEntry } from "node:perf_hooks";
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from "node:v8";
import { MiB } from "../model/units.js";

/**
 * Buffers count against the heap's limit. V8 frees young ones cheaply once there are 32 MiB of them, but collects the
 * whole heap if its limit comes first, as it otherwise would every time.
 */
const HEADROOM_BYTES = 38 * MiB;

/** For a heap that is large already. More saves little time, and takes a draining node close to 200 MiB. */
const MIN_GROWTH_PERCENT = 125;

/** The young generation has two of these. A larger one is collected less often, and dead buffers pile up meanwhile. */
const SEMI_SPACE_BYTES = 4 * MiB;

/** How much bytecode a function runs between V8's looks at whether to optimise it. The default is 67,584. */
const INTERRUPT_BUDGET = 12_000;

/** How much bytecode V8 inlines into one function. At the default of 920, compiling holds up messages for longer. */
const INLINING_BUDGET = 300;

/** What has to be set before a node's modules load. */
export function tuneEarly(): void {
  limitYoungGeneration();
  // Node 20 has no quick compiler between its slow code and its best, so a node's first few thousand messages would
  // take twice as long as the rest. Later versions have one, and are left as they are.
  if (!process.versions.node.startsWith("20.")) return;
  setFlagsFromString(`--interrupt-budget=${INTERRUPT_BUDGET}`);
  setFlagsFromString(`--max-inlined-bytecode-size-cumulative=${INLINING_BUDGET}`);
}

/**
 * Suits V8 to a node, whose heap is small and through which many buffers pass. Unlike the flags that size
 * the heap, these are read at each collection, so they take effect in a process that is already running.
 */
export function tuneHeap(): void {
  const allowGrowth = (): void => {
    const percent = Math.ceil((100 * HEADROOM_BYTES) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.max(MIN_GROWTH_PERCENT, percent)}`);
  };
  allowGrowth();
  new PerformanceObserver((list) => list.getEntries().some(isFullCollection) && allowGrowth()).observe({
    type: "gc",
  });
}

/** V8 never shrinks it under load, and loading a node's modules would take it to its largest. */
function limitYoungGeneration(): void {
  let factor = 2;
  new PerformanceObserver(() => {
    const wanted = 1.5 * semiSpaceBytes() < SEMI_SPACE_BYTES ? 2 : 1;
    if (wanted !== factor) setFlagsFromString(`--semi-space-growth-factor=${wanted}`);
    factor = wanted;
  }).observe({ type: "gc" });
}

function semiSpaceBytes(): number {
  const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
  return young ? young.space_used_size + young.space_available_size : 0;
}

function isFullCollection(entry: PerformanceEntry & { detail?: NodeGCPerformanceDetail }): boolean {
  return entry.detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR;
}
