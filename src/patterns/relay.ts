import type { Crew } from "./crew.js";
import { Effects } from "./effects.js";
import { envelopeOf } from "./envelope.js";
import type { Reader } from "./envelope.js";
import { flow } from "./step.js";
import type { Filter, Machine } from "./step.js";

/** The steps from one queue to the next. The last filter sends what reaches it. */
export interface Stretch {
  readonly queue: string;
  readonly read: Reader<unknown>;
  /** It comes before the filters. A stretch that has one is run by a `Keeper`. */
  readonly machine?: Machine;
  readonly filters: readonly Filter[];
}

/** Runs a stretch that has no machine, with one transaction for each message. */
export function relay(crew: Crew, { queue, read, filters }: Stretch): void {
  const { concurrency, prefetch } = crew.settings;
  const messages = crew.receive(queue, { prefetch });
  const work = async (): Promise<void> => {
    for await (const message of messages) {
      const effects = new Effects(crew.mq);
      const fail = (error: unknown): void => {
        effects.abandon();
        crew.fail(message, error);
      };
      try {
        await flow(filters, [envelopeOf(message, read)], effects);
        // Transactions take effect in the order in which they are made, so the next message need not wait for the disk.
        crew.run(effects.commit([message]).catch(fail));
      } catch (error) {
        fail(error);
      }
    }
  };
  for (let worker = 0; worker < concurrency; worker++) crew.run(work());
}
