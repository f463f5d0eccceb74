import { once, setMaxListeners } from "node:events";
import type { Client } from "../client/index.js";
import { systemClock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import { backOff } from "./connection.js";
import type { Context, Dialler } from "./connection.js";
import { Inflow } from "./inflow.js";
import type { InflowSettings, Source } from "./inflow.js";
import { BRIDGE_STOP_MS } from "./limits.js";
import { Outflow } from "./outflow.js";
import type { OutflowSettings, Outlet } from "./outflow.js";

/** Each direction has a connection of its own, so that one which is held up never holds up the other. */
export interface Bridge {
  readonly inward?: (InflowSettings & { readonly source: Source }) | undefined;
  readonly outward?: (OutflowSettings & { outlet(context: Context): Dialler<Outlet> | Outlet }) | undefined;
}

/** Runs until `stop`, or until a mistake in its settings comes to light. */
export async function runBridge(
  { inward, outward }: Bridge,
  connect: () => Promise<Client>,
  { log, stop }: { log: Log; stop: AbortSignal },
): Promise<void> {
  const failed = new AbortController();
  const context = { log: sparingly(log, systemClock), stop: AbortSignal.any([stop, failed.signal]) };
  // Whatever waits, waits for this too.
  setMaxListeners(0, context.stop);
  const mq = await connectPatiently(connect, context);
  if (!mq) return;

  const inflow = inward && new Inflow(mq, inward, context);
  const outflow = outward && new Outflow(mq, outward, context);
  const flows = [inward && inflow?.run(inward.source), outward && outflow?.run(outward.outlet(context))];
  const finished = Promise.all(
    flows.map(async (flow) => flow?.catch((error: unknown) => failed.abort(error))),
  ).then(() => mq.close());
  if (!context.stop.aborted) await once(context.stop, "abort");
  const isClean = await endsWithin(BRIDGE_STOP_MS, finished);
  failed.signal.throwIfAborted();
  if (!isClean)
    log.warn({}, "Stopping without an answer from one side. What is unconfirmed will come again.");
  log.info({ in: inflow?.counts, out: outflow?.counts }, "The bridge has stopped.");
}

/** A bridge may well be started before its node. Undefined if it is stopped first. */
async function connectPatiently(
  connect: () => Promise<Client>,
  { log, stop }: Context,
): Promise<Client | undefined> {
  for (let failures = 0; !stop.aborted; await backOff(failures++, stop)) {
    try {
      return await connect();
    } catch (error) {
      if (!(error instanceof HopmqError && error.retryable)) throw error;
      log.warn({ code: error.code }, `Waiting for the node. ${error.message}`);
    }
  }
  return undefined;
}

function endsWithin(ms: number, work: Promise<void>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const cancel = systemClock.after(ms, () => resolve(false));
    work.finally(cancel).then(() => resolve(true), reject);
  });
}
