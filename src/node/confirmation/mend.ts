import { describeNumbers, flowFields } from "../../model/flow.js";
import { common, Ranges, without } from "../../model/ranges.js";
import { someOf } from "../../model/text.js";
import { keptNumbers } from "../../queues/kept-copies.js";
import { dispatch, hasRoom } from "./dispatch.js";
import type { OwnFlow } from "./own-flow.js";
import type { ConfirmationParts } from "./parts.js";
import type { Outcome } from "./search.js";

/**
 * Deals with numbers that a search has not found. What was kept is sent again, which does no harm should a silent node
 * have it after all. The rest is called lost, but only if no node was silent.
 */
export async function mend(parts: ConfirmationParts, own: OwnFlow, outcome: Outcome): Promise<void> {
  const { queues, log } = parts;
  const { flow } = own;
  const { nowhere, silent } = outcome;
  const sendVoid = (reason: string, numbers: Ranges): void => {
    const predecessor = numbers.has(1) ? own.predecessor : undefined;
    if (numbers.size > 0)
      queues.towards(flow.node)?.voids.add({ flow, reason, numbers: [...numbers], hops: 0, predecessor });
  };

  const resent = await resend(parts, own, own.alive(nowhere));
  if (resent.size > 0)
    log.warn(flowFields(flow), `Sending again ${describeNumbers(flow, resent)}, which did not arrive.`);
  const unkept = own.alive(without(nowhere, resent));
  own.uncopied = unkept;
  for (const [reason, gone] of own.gone) sendVoid(reason, common(nowhere, gone));
  if (unkept.size > 0 && silent.length > 0) {
    log.warn(
      flowFields(flow),
      `Only ${someOf(silent)} can have ${describeNumbers(flow, unkept)}. There is no answer from there.`,
    );
    return;
  }
  if (unkept.size > 0)
    log.error(
      { ...flowFields(flow), numbers: unkept.toString(), code: "MESSAGES_LOST" },
      `No node has ${describeNumbers(flow, unkept)}, and no copy was kept.`,
    );
  sendVoid("lost", unkept);
}

/** Returns those of the numbers that it has copies of. */
async function resend(parts: ConfirmationParts, own: OwnFlow, numbers: Ranges): Promise<Ranges> {
  const kept = new Ranges();
  for (const { start, end } of numbers) {
    await own.copies?.walk(start, (entry, wake) => {
      const range = keptNumbers(entry);
      if (range.start >= end) return "done";
      // A bundle goes whole, and may have gone for the range before.
      if (kept.has(range.start)) return "more";
      if (!hasRoom(parts, own.flow, entry.header, wake)) return "waiting";
      dispatch(parts, entry, { ...entry.header, repeat: true });
      kept.add(range.start, range.end);
      return "more";
    });
  }
  return common(numbers, kept);
}
