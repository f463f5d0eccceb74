import { formatTarget, hasExpired } from "../../model/bundle.js";
import type { Destination, Header, Target } from "../../model/bundle.js";
import { isName } from "../../model/names.js";
import type { ReplayOrder } from "../../model/signal.js";
import { plural } from "../../model/text.js";
import type { Entry } from "../../queues/entry.js";
import { keptNumbers } from "../../queues/kept-copies.js";
import { dispatch, hasRoom } from "./dispatch.js";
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
    await own.copies?.walk(1, (entry, wake) => {
      const { header, arrivedAtMs } = entry;
      const leg = arrivedAtMs >= fromMs && !header.repeat ? narrowed(header, target) : undefined;
      if (!leg || hasExpired(header, context.clock) || own.alive([keptNumbers(entry)]).size === 0)
        return "more";
      if (!order.dryRun) {
        if (!numbering.ready([leg], priority, wake) || !hasRoom(parts, leg, header, wake)) return "waiting";
        repeat(parts, entry, leg);
      }
      messages += header.count;
      return "more";
    });
  }
  const queue = formatTarget(target);
  if (messages > 0 && !order.dryRun)
    log.info({ queue, messages }, `An operator had ${plural(messages, "message")} for ${queue} replayed.`);
  return messages;
}

/** The leg, less any other queue that it leads to. It stays of its kind, so that it needs the rights that it had. */
function narrowed({ legs: [leg] }: Header, { queue }: Target): Destination | undefined {
  const recipients = leg?.recipients?.filter((recipient) => recipient.queue === queue) ?? [];
  if (leg && recipients.length > 0) return { ...leg, subscribers: false, recipients };
  return leg?.queue === queue ? leg : undefined;
}

function repeat(parts: ConfirmationParts, kept: Entry, leg: Destination): void {
  const { context, run, numbering, flows } = parts;
  const { priority, count, relay } = kept.header;
  const header = {
    ...kept.header,
    legs: [numbering.number(leg, priority, count)],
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
