import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";

/** Two processes of one node can so share a topology: each takes the endpoint that is its machine's, and free. */
export async function listenOnFirst<Listener>(
  endpoints: readonly Endpoint[],
  listen: (endpoint: Endpoint) => Promise<Listener>,
): Promise<Listener> {
  const faults: string[] = [];
  for (const endpoint of endpoints) {
    try {
      return await listen(endpoint);
    } catch (error) {
      if (!(error instanceof HopmqError) || error.code !== "PORT_IN_USE") throw error;
      faults.push(error.message);
    }
  }
  throw new HopmqError("PORT_IN_USE", faults.join(" "));
}
