import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import type { Door, Listener, Network } from "../transport/network.js";

/** Two processes of one node can so share a topology: each takes the endpoint that is its machine's, and free. */
export async function listenOnFirst(
  network: Network,
  endpoints: readonly Endpoint[],
  doors: readonly Door[],
): Promise<Listener> {
  const faults: string[] = [];
  for (const endpoint of endpoints) {
    try {
      return await network.listen(endpoint, doors);
    } catch (error) {
      if (!(error instanceof HopmqError) || error.code !== "PORT_IN_USE") throw error;
      faults.push(error.message);
    }
  }
  throw new HopmqError("PORT_IN_USE", faults.join(" "));
}
