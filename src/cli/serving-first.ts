import { AdminService } from "../gen/hopmq/v1/admin_pb.js";
import { systemClock } from "../model/clock.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError, toHopmqError } from "../model/errors.js";
import type { Network } from "../transport/network.js";
import { call } from "../transport/unary.js";

/** How long one address may be silent before the next is tried. */
const TURN_MS = 3000;

/**
 * Asks each address in turn a question that changes nothing, and moves the first that serves to the front. A
 * command itself cannot be tried in turn: one that got no answer may have been carried out.
 */
export async function servingFirst(network: Network, endpoints: readonly Endpoint[]): Promise<Endpoint[]> {
  const absences: string[] = [];
  for (const endpoint of endpoints) {
    const target = { network, clock: systemClock, endpoint, timeoutMs: TURN_MS };
    const failure = await call(target, AdminService.method.ping, {}).then(() => undefined, toHopmqError);
    if (failure?.code === "UNREACHABLE" || failure?.code === "STORE_FAILED") absences.push(failure.message);
    else return [endpoint, ...endpoints.filter((other) => other !== endpoint)];
  }
  throw new HopmqError("UNREACHABLE", `No address serves. ${absences.join(" ")}`);
}
