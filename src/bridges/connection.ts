import { setTimeout as sleep } from "node:timers/promises";
import { redialDelayMs } from "../model/backoff.js";
import { HopmqError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { explain } from "./failures.js";

export const CONNECT_TIMEOUT_MS = 10_000;
export const HEARTBEAT_SECONDS = 15;

/** A connection that ends sooner counts as a failure, so that a broker which hangs up at once is not hammered. */
const STEADY_MS = 10_000;

/** What every part of a running bridge is given. */
export interface Context {
  /** It repeats no line within a minute. */
  readonly log: Log;
  readonly stop: AbortSignal;
}

export interface Connection {
  /** Resolves, with the reason, when it has ended. */
  readonly lost: Promise<unknown>;
  /** Sends what is still to be sent, and frees it. It may have been lost. */
  close(): Promise<void>;
}

export interface Dialler<Opened extends Connection> {
  /** For the log, such as "mqtt://plant:1883 to take messages". */
  readonly purpose: string;
  /** Rejects with a HopmqError if the other side has answered, and refuses. */
  dial(): Promise<Opened>;
}

/**
 * Has `use` work on one connection after another, until the bridge stops. `use` resolves when it is done with one.
 * A refusal before the first success is a mistake in the command, and ends it. Nothing else does.
 */
export async function stayConnected<Opened extends Connection>(
  dialler: Dialler<Opened>,
  use: (connection: Opened) => Promise<void>,
  { log, stop }: Context,
): Promise<void> {
  const { purpose } = dialler;
  let connections = 0;
  for (let failures = 0; !stop.aborted; await backOff(failures++, stop)) {
    let connection: Opened;
    try {
      connection = await dialler.dial();
    } catch (error) {
      if (connections === 0 && error instanceof HopmqError) throw error;
      log.warn({ connections }, `Cannot connect to ${purpose}, and will keep trying: ${explain(error)}`);
      continue;
    }
    const openedAt = performance.now();
    const count = ++connections;
    log.info({}, `Connected to ${purpose}${count > 1 ? ` (connection ${count})` : ""}.`);
    void connection.lost.then((reason) => {
      if (!stop.aborted) log.warn({}, `Lost connection ${count} to ${purpose}: ${explain(reason)}`);
    });
    await use(connection);
    await connection.close();
    if (performance.now() - openedAt >= STEADY_MS) failures = 0;
  }
}

export function backOff(failures: number, stop: AbortSignal): Promise<void> {
  return pause(redialDelayMs(failures, Math.random()), stop);
}

export function pause(ms: number, stop: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal: stop }).catch(() => {});
}
