import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { formatEndpoint } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError, messageOf } from "../model/errors.js";

/** Every site and client redials at once when a hub restarts. The system may allow fewer. */
const BACKLOG = 4096;

/** Resolves with the endpoint that it got, or rejects with PORT_IN_USE. `setting` is what named the endpoint. */
export async function openPort(server: Server, { host, port }: Endpoint, setting: string): Promise<Endpoint> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), "listening");
  } catch (error) {
    const message = `Cannot listen on ${formatEndpoint({ host, port })}: ${explain(error, setting)}`;
    throw new HopmqError("PORT_IN_USE", message, { cause: error });
  }
  // A connection that cannot be accepted, for want of file handles say, is no reason to stop.
  server.on("error", () => {});
  return { host, port: (server.address() as AddressInfo).port };
}

function explain(error: unknown, setting: string): string {
  const faults: Record<string, string> = {
    EADDRINUSE: "the port is in use. Stop what is using it, which may be this node, or choose another port.",
    EADDRNOTAVAIL: `that is not an address of this machine. Set \`${setting}\` to one that is.`,
    EACCES: "this user may not open that port. Choose one above 1023.",
    ENOTFOUND: `there is no such host. Check its spelling, or set \`${setting}\` to an address of this machine.`,
  };
  return faults[(error as NodeJS.ErrnoException).code ?? ""] ?? `${messageOf(error)}.`;
}
