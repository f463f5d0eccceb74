import { isBoundAddress, TEMPORARY_PREFIX } from "../../model/names.js";
import { plural } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";
import type { LocalQueue } from "../../queues/local-queue.js";
import type { Run } from "../run.js";

/** As long as a lease, unless its queue says otherwise. */
export const WIND_DOWN_MS = 30_000;

const LOOK_MS = 5;

/** A handler may be waiting for a service, and that for its own reply, so those are served for longer. */
const STAGES = ["plain", "bound", "temporary"] as const;

/**
 * Stops delivering, and calls `done` once consumers have settled or given back all that they hold. A message can be
 * acknowledged only in the run that delivered it, so any that is still held then will be delivered again.
 */
export function windDown({ queues, scope: { clock }, log }: Run, done: () => void): void {
  const deadline = clock.now() + WIND_DOWN_MS;
  const look = (stage: number): void => {
    const closing = [...queues].filter(
      (queue): queue is LocalQueue => queue.kind === "local" && STAGES.indexOf(stageOf(queue)) <= stage,
    );
    for (const queue of closing) queue.dealer.close();
    const holding = closing.filter(({ inFlight, consumers }) => inFlight > 0 && consumers > 0);
    if (holding.length === 0) return stage + 1 < STAGES.length ? look(stage + 1) : done();
    if (clock.now() < deadline) return void clock.after(LOOK_MS, () => look(stage));
    for (const { name, inFlight } of holding) {
      const held = `Consumers of ${name} still hold ${plural(inFlight, "message")} after ${formatDuration(WIND_DOWN_MS)}`;
      log.warn({ queue: name }, `${held}. The topology changes now, so they will be delivered again.`);
    }
    done();
  };
  look(0);
}

function stageOf({ target: { queue } }: LocalQueue): (typeof STAGES)[number] {
  if (queue.startsWith(TEMPORARY_PREFIX)) return "temporary";
  return isBoundAddress(queue) ? "bound" : "plain";
}
