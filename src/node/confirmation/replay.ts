import { formatTarget, hasExpired } from "../../model/bundle.js";
import type { Header, Target } from "../../model/bundle.js";
import { isName } from "../../model/names.js";
import type { ReplayOrder } from "../../model/signal.js";
import { plural } from "../../model/text.js";
import type { Entry } from "../../queues/entry.js";
import { keptNumbers } from "../../queues/kept-copies.js";
import { dispatch } from "./mend.js";
import type { ConfirmationParts } from "./parts.js";

/**
 * Sends what this node has kept for a queue again, whether or not it has arrived, and says how many messages that was.
 * They keep their ids and are marked as repeats. They get new numbers, or the ledger would drop them.
 */
export async function replay(parts: ConfirmationParts, target: Target, order: ReplayOrder): Promise<number> {
  const { context, flows, numbering, log } = parts;
  const fromMs = context.clock.wall() - (order.sinceMs ?? Infinity);
  let messages = 0;
  for (const own of flows.to(target.node)) {
    const { queue, priority } = own.flow;
    if (isName(queue) && queue !== target.queue) continue;
    const visit = (entry: Entry): boolean => {
      const { header, arrivedAtMs } = entry;
      const isWanted = isFor(header, target) && arrivedAtMs >= fromMs && !header.repeat;
      const isAlive = !hasExpired(header, context.clock) && own.alive([keptNumbers(entry)]).size > 0;
      if (isWanted && isAlive) messages += header.count;
      if (isWanted && isAlive && !order.dryRun) repeat(parts, entry, target);
      return true;
    };
    await own.copies?.walk(1, visit, (wake) => numbering.ready([target], priority, wake));
  }
  const queue = formatTarget(target);
  if (messages > 0 && !order.dryRun)
    log.info({ queue, messages }, `An operator had ${plural(messages, "message")} for ${queue} replayed.`);
  return messages;
}

function isFor({ legs: [leg] }: Header, { queue }: Target): boolean {
  return leg?.queue === queue || !!leg?.recipients?.some((recipient) => recipient.queue === queue);
}

function repeat(parts: ConfirmationParts, kept: Entry, target: Target): void {
  const { context, run, numbering, flows } = parts;
  const { priority, count, relay } = kept.header;
  const header = {
    ...kept.header,
    legs: [numbering.number(target, priority, count)],
    relay: { run, path: relay?.path ?? [], attempts: 0 },
    repeat: true,
    keepLatest: undefined,
    report: undefined,
  };
  for (const keep of flows.numbered(header)) {
    context.blocks.hold(kept, 1);
    keep({ ...kept, header });
  }
  dispatch(parts, kept, header);
}
