const BASE_MS = 50;
/** A restarted node has its neighbours back within this. */
const QUICK_CEILING_MS = 1000;
/** After this many failures the outage is a long one, and attempts cost more on a metered line than they save. */
const QUICK_FAILURES = 120;
const SLOW_CEILING_MS = 5000;

/** `jitter` is in [0, 1). It keeps sites from all redialling a restarted hub at once. */
export function redialDelayMs(failures: number, jitter: number): number {
  const ceilingMs =
    failures < QUICK_FAILURES ? Math.min(BASE_MS * 2 ** failures, QUICK_CEILING_MS) : SLOW_CEILING_MS;
  return (ceilingMs * (1 + jitter)) / 2;
}
