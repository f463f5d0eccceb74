import type { Log } from "../model/log.js";
import { formatDuration } from "../model/units.js";

/** Well above the time that a Hello can take to arrive, which looks like skew. */
export const MAX_SKEW_MS = 60_000;

/** Returns what to call with a neighbour's skew at each handshake. It warns again only once a clock has been set. */
export function skewWarner(node: string, peer: string, log: Log): (skewMs: number) => void {
  let knownMs = 0;
  return (skewMs) => {
    if (Math.abs(skewMs - knownMs) < MAX_SKEW_MS) return;
    knownMs = Math.abs(skewMs) < MAX_SKEW_MS ? 0 : skewMs;
    if (knownMs === 0) return;
    const about = formatDuration(Math.round(Math.abs(skewMs) / MAX_SKEW_MS) * MAX_SKEW_MS);
    log.warn(
      { peer, skewMs },
      `Clock skew: ${peer} is about ${about} ${skewMs > 0 ? "ahead of" : "behind"} ${node}. Messages are ` +
        "not affected, but the times on them and in logs are. Set the clock that is wrong.",
    );
  };
}
